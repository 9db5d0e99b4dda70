"""Finds remedies for a model that need no retraining."""
