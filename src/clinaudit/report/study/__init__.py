"""The report of ``clinaudit study``."""
