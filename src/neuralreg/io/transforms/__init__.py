"""Transforms from and to files."""
