"""The simplest lazy learner: answer what has been seen before, and nothing else."""

from setaccio.rote.classifier import RoteClassifier, RoteExplanation

__all__ = ["RoteClassifier", "RoteExplanation"]
