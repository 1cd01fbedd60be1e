"""Deformable image registration with cycle-consistent implicit neural representations."""
