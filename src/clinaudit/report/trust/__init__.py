"""The report of ``clinaudit trust``."""
