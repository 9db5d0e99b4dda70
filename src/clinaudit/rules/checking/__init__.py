"""Finds conflicts, unreachable rules and gaps in a protocol."""
