"""The schedule and the wake cycle."""
