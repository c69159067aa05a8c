"""The commands, each a few lines around a library call. Only those that need a model import `systems`."""
