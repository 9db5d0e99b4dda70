"""A saved remedy, and how it changes a model's decisions."""
