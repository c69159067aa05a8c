"""One file per system. `head` is what they share, and `tags` what those trained on BIO tags share."""
