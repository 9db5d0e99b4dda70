"""Audits early-warning models by event."""
