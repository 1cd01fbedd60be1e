"""Stand-ins for the parts of desktop Slicer that `slicer-core` lacks. `application.start()` puts them in place."""
