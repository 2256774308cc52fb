"""Speed cases and experiments. `python -m benchmarks` runs them, and rewrites the tables in the docs."""
