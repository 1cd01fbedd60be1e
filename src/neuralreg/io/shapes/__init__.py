"""Meshes and tracts. Each format's library is imported only when a file of it is read."""
