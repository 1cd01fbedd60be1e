"""Between MRML nodes (RAS, under parent transforms) and the backend's types (LPS, in world space)."""
