"""The manual's walk-throughs. Each is a module with a function `run(user)`, which is called inside Slicer."""

NAMES = (
    *("pair", "review", "tolerance", "landmarks", "mending", "decision", "follow", "saving", "deleting"),
    *("series", "unfinished_series", "brain_shift", "opening", "stored_scene", "console"),
)
