"""Thin commands. Each imports its work when it runs, so that a wake pays only for what it does."""
