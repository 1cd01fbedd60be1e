"""The `neuralreg` command."""
