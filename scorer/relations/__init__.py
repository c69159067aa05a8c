"""Relations: given a sentence and two mentions in it, their label. `scorer.kinds` is the way in."""
