"""Scores an attribution map against a lesion."""
