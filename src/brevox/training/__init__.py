"""Composing the stages of a recipe into a trained model."""

from brevox.training.train import train

__all__ = ["train"]
