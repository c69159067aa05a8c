"""A file per head. `head` is what they share, `tags` what the BIO heads share, and `system` makes a system of any."""
