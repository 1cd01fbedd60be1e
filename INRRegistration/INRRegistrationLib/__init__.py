"""The logic and the panel of the INRRegistration module."""
