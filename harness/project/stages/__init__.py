"""The parts of `run`: its stages, what it checks first, and how it brings each result up to date."""
