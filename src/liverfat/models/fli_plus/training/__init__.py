"""Training FLI+ on a cohort's imaged subset."""

from liverfat.models.fli_plus.training.run import train, training_fingerprint

__all__ = ["train", "training_fingerprint"]
