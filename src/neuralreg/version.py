"""The version, in source because the package has no installed metadata inside Slicer."""

__version__ = "0.1.0"
