"""Data sets, and the methods that turn them into models."""
