"""One module a file format, and the result folder. Imports without torch."""
