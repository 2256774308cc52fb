"""Algorithms on arrays: they drive the kernels, through `parallel`, and know nothing of files or models."""
