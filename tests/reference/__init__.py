"""Slow, obvious versions of each algorithm. They share no code with the package."""
