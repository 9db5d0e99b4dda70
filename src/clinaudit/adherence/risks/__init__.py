"""Figures from predicted risks: discrimination and calibration."""
