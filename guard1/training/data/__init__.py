"""Labelled data in the forms that people have. Nothing here segments an image."""
