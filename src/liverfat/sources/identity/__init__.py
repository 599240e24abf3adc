"""Participant IDs, in inputs and in lists."""
