"""Training the generator against its two discriminators."""
