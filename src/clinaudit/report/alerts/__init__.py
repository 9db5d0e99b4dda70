"""The report of `alerts`."""
