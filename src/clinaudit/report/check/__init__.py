"""The report of ``clinaudit check``."""
