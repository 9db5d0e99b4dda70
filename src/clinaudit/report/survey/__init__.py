"""The report of ``clinaudit survey``."""
