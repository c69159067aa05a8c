"""Files in and out: `reader` and `writer` are the doors, the rest is one form or one step each."""
