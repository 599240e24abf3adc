"""Scores judged against a cohort's reference measure."""
