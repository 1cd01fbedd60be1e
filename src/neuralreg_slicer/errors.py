"""Failures that are not the inputs' fault. Each message is written for the user."""


class WorkerError(RuntimeError):
    """The worker process did not start, or ended without a result."""


class SetupError(RuntimeError):
    """Something must be installed, or Slicer restarted, before a registration can run."""
