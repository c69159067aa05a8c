"""The working folder's files: where they are, which one a name means, and which may be replaced."""
