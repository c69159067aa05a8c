"""Systems that label a pair of mentions with an encoder, and what they share with `systems.language`."""
