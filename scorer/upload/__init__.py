"""What is handed to the organisers: its files, their names, and the checks that they must pass."""
