"""Reduces a table of any size to counts and samples of bounded size."""
