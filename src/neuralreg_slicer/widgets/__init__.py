"""Parts of a module panel. Each is a plain Python object that owns its Qt widgets."""
