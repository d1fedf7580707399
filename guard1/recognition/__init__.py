"""Frozen models: from one frame to scored regions."""
