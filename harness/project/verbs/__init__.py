"""A file for each command. `Project` calls these with a `Workspace`."""
