"""What a score does not say: how sure it is, where points are lost, and how far two annotations agree."""
