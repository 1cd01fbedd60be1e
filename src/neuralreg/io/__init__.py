"""Reading and writing images, points, transforms and tables. Imports without torch."""
