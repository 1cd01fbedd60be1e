"""Carrying further data through a result. Imports without torch."""
