"""A run's folder: its manifest and checksums, and how it is fitted, loaded and exported."""
