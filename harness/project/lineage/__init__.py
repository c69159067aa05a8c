"""What made each result, whether it is still current, and which text it has read."""
