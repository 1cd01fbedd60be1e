"""Registering one reference frame to every other frame of a series."""
