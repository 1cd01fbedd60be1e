"""Measurements of a finished registration, and the verdict that they lead to."""
