"""Proving an upload before anything is trained: by our own reading of it, and by the organisers' scorer."""
