"""What the extension's Slicer modules share. This file imports nothing, because the worker has no `slicer`."""
