"""Several exported runs and what combines their answers, as one system that loads from one folder."""
