"""One module for each format of point list."""
