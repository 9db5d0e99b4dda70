"""The report of ``clinaudit train``."""
