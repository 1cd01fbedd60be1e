"""Measurements of a finished registration. Imports without torch."""
