"""Applies a rule set to a table, and explains each decision."""
