"""What a run leaves in the scene, and reading it back. A saved scene keeps all of it."""
