"""Fitting a MARS equation for FLI."""

from liverfat.models.mars.training.run import train, training_fingerprint

__all__ = ["train", "training_fingerprint"]
