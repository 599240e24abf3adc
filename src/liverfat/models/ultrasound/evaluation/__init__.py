"""Ultrasound fat fractions against MRI."""

from liverfat.models.ultrasound.evaluation.assess import judge

__all__ = ["judge"]
