"""Typed, immutable settings, and the YAML file that they are read from."""
