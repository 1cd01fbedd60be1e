"""Images and displacement fields as tensors: what an engine samples, and how its answer becomes a transform."""
