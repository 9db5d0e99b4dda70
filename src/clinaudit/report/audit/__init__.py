"""The report of ``clinaudit audit``."""
