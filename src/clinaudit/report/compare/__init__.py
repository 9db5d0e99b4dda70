"""The report of ``clinaudit compare``."""
