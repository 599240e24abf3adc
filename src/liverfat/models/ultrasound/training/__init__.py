"""Training the ultrasound models."""

from liverfat.models.ultrasound.training.run import train, training_fingerprint

__all__ = ["train", "training_fingerprint"]
