"""The one result type, its folder, and carrying data through it."""
