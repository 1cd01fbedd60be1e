"""The error bound of a deformable fit: what is known around each point, and the error that this foretells."""
