"""Rules from a decision tree, or from any model's predictions."""
