"""`python -m harness`, which is how `accelerate launch` and `torchrun` start it."""

import sys
from pathlib import Path

# As under the `harness` command, a file in the working folder must not stand in for a library.
sys.path[:] = [entry for entry in sys.path if Path(entry) != Path.cwd()]

from harness.cli import main  # noqa: E402

main(prog_name="harness")
