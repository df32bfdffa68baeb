"""Fuzzers for the readers and the model loader."""
