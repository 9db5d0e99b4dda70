"""The report of `mend`."""
