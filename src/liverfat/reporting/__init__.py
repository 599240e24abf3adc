"""Findings as CSV files and one HTML page."""
