"""`python -m harness`, which is how `accelerate launch` and `torchrun` start it."""

from harness.cli import main

main(prog_name="harness")
