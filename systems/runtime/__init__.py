"""The machine: its device, precision, threads and processes, and the optional libraries."""
