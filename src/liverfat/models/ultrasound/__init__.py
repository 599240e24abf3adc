"""Liver fat from quantitative ultrasound."""
