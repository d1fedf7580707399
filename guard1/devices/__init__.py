"""Drivers for the instrument's hardware."""
