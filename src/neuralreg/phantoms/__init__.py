"""Synthetic image pairs whose true deformation is known. Imports without torch."""
