"""Watches a model's inputs and figures, period by period."""
