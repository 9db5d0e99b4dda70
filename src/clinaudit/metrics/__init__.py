"""Each metric defined once, from counts."""
