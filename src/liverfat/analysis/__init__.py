"""Summaries of a release: `rows` for each person, a `state` that adds up, then `tables`."""
