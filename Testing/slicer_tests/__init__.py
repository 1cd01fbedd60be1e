"""Tests of the Slicer side, on real MRML."""
