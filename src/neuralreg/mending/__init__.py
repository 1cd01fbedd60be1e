"""Mending a delivered transform by hand-placed guides. Imports without torch, so that Slicer can run it at once."""
