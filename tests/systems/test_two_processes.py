import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import systems
from scorer import read

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="torchrun's rendezvous needs set-up elsewhere")

# One launch for all, since starting the processes takes most of the time.
SCRIPT = """
import json, os, pathlib
import scorer, systems
from harness import Project

project, rank = Project(), int(os.environ["RANK"])
project.adapt("blind", name="two", encoder={model!r}, batch_size=4)
project.train("flat", epochs=1)
project.train("flat", epochs=2, force=True)
project.run()
tagger, own = systems.load("runs/hybrid"), scorer.read("gold")[rank::2]
found = [sentence.spans for sentence in tagger.predict(own)]
try:
    list(tagger.predict(own, shared=True))
except scorer.Problem as problem:
    pathlib.Path(f"rank{{rank}}.json").write_text(json.dumps([found, problem.message]))
"""


def torchrun(line):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    done = subprocess.run([sys.executable, *launch.split(), *line.split()], capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_train_and_predict_as_one(project, harness, nested):
    # Dropout is off because each process draws its own. Some steps have one sentence, and leave a process idle.
    line = "train --system crf --epochs 4 --set batch_size=2 --set dropout=0 --set encoder_dropout=0 --name"
    assert torchrun(f"-m harness {line} two").replace("two", "one") == harness(f"{line} one").stdout
    one, two = (load_file(f"runs/{name}/model.safetensors") for name in ("one", "two"))
    # These have no true gradient, so Adam follows rounding noise there.
    compared = [name for name in one if "key.bias" not in name]
    torch.testing.assert_close([two[name] for name in compared], [one[name] for name in compared], atol=1e-3, rtol=0)

    harness(f"predict --name two {nested} --batch-subwords 16 -o one.txt")
    torchrun(f"-m harness predict --name two {nested} --batch-subwords 16 -o two.txt")
    for suffix in ("txt", "jsonl"):
        assert Path(f"two.{suffix}").read_bytes() == Path(f"one.{suffix}").read_bytes()


def test_two_processes_adapt_retrain_run_and_keep_their_own_texts_apart(project, file, language_model):
    torchrun(str(file("job.py", SCRIPT.format(model=str(language_model)))))
    assert Path("encoders/two/model.safetensors").is_file()
    status = project.status()
    assert [row.state for row in status.runs + status.zips] == ["current"] * 5
    alone = [[list(span) for span in sentence.spans] for sentence in systems.load("runs/hybrid").predict(read("gold"))]
    for rank in (0, 1):
        found, refusal = json.loads(Path(f"rank{rank}.json").read_text())
        assert found == alone[rank::2] and "different texts" in refusal
