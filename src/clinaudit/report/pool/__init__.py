"""The report of ``clinaudit pool``."""
