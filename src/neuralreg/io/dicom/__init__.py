"""DICOM folders, as one volume or as frames over time."""
