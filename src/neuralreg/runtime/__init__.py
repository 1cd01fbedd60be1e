"""Where and how work runs: devices, threads, progress and cancelling."""
