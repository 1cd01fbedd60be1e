"""Grids, landmarks and transforms in physical space: LPS, millimetres. Imports without torch."""
