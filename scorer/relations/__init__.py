"""Pairs of mentions: the files of tasks that give them, and the candidates that a document's entities make."""
