"""Registering the frames of a sequence, with results that are sequences too and play in step with it."""
