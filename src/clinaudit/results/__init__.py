"""What analyses return. Each kind of result has a module here that types its JSON."""

from clinaudit.results.base import FORMAT, KINDS, Json, Result, Stamp, estimates_table, plain

__all__ = ["FORMAT", "KINDS", "Json", "Result", "Stamp", "estimates_table", "plain"]
