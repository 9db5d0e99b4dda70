"""Figures from the decisions of protocol and model."""
