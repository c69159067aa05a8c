import socket
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file


def torchrun(line):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} -m harness"
    done = subprocess.run([sys.executable, *launch.split(), *line.split()], capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_train_and_predict_as_one(project, harness, nested):
    # Dropout is off because each process draws its own. Some steps have one sentence, and leave a process idle.
    line = "train --system crf --epochs 4 --set batch_size=2 --set dropout=0 --set encoder_dropout=0 --name"
    assert torchrun(f"{line} two").replace("two", "one") == harness(f"{line} one").stdout
    one, two = (load_file(f"runs/{name}/model.safetensors") for name in ("one", "two"))
    # These have no true gradient, so Adam follows rounding noise there.
    compared = [name for name in one if "key.bias" not in name]
    torch.testing.assert_close([two[name] for name in compared], [one[name] for name in compared], atol=1e-3, rtol=0)

    harness(f"predict --name two {nested} --batch-subwords 16 -o one.txt")
    torchrun(f"predict --name two {nested} --batch-subwords 16 -o two.txt")
    for suffix in ("txt", "jsonl"):
        assert Path(f"two.{suffix}").read_bytes() == Path(f"one.{suffix}").read_bytes()
