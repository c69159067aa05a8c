"""Nearest neighbours at prediction time, for `flat` and `joint` runs (mucAI, 2024)."""
