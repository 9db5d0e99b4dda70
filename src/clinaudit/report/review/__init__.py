"""The report of ``clinaudit review``."""
