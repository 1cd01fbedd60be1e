"""The exceptions that callers are expected to handle."""


class InputError(ValueError):
    """An input was refused. The message is one line that names the input, the cause and the remedy."""


class Cancelled(Exception):
    """The caller asked for the work to stop."""
