"""From files and arrays to samples and features."""
