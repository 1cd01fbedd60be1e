"""Moving other nodes with a result."""
