"""A music library: theta of every track, and listeners' ratings, in one SQLite file."""
