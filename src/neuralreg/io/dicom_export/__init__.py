"""Writing DICOM objects. pydicom and highdicom are slow to import, so this folder is imported only when needed."""
