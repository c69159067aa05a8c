"""Nearest neighbours at prediction time, for heads with one softmax over a word's tags (mucAI, 2024)."""
