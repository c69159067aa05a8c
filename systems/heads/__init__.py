"""Each head has a file. `head` is their base class, `tags` serves the BIO heads, and `system` makes any a system."""
