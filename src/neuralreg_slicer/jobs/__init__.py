"""Work that runs in a PythonSlicer child process. A thread would stall: PythonQt keeps the GIL while Qt idles."""
