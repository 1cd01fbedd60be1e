"""Rigid and affine alignment from any start."""
