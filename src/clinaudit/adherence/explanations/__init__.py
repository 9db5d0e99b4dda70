"""Figures from patients' features: a model's rules beside the protocol's."""
