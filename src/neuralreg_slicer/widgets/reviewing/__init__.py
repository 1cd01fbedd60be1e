"""The panel's later steps: reviewing a result, and using it."""
