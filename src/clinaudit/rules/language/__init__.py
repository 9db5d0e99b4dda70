"""The protocol language: conditions, formulas and points scores."""
