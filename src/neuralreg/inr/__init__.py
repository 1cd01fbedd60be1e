"""The engine: a pair of implicit neural representations, their fit and their consensus."""
