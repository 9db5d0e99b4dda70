"""The report of ``clinaudit dossier``."""
