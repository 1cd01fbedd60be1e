"""Comparing two scans on regular lattices: a wide search, a close fit, and how well they agree."""
