"""Listening studies: reading their tables and matching them to audio."""
