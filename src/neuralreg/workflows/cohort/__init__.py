"""Registering every pair that a manifest lists."""
