"""Scripts that retrain the bundled models. Run them as modules, from the root of the repository."""
