"""The report of `monitor`."""
