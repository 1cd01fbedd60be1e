"""One reader for each image file format."""
