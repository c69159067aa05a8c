"""What is trained, and on which data: plans, the members of `run`, folds and sweeps."""
