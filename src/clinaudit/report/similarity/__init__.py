"""The report of ``clinaudit similarity``."""
