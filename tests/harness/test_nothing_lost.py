"""No output replaces what is not its own, and no finished model goes before its successor is finished."""

import errno
import shutil
from itertools import count
from pathlib import Path

import pytest

import systems
from scorer import Problem
from systems.heads import tagger_files
from systems.heads.crf import CrfHead
from systems.runs.run import Run
from systems.training.loop import Loop


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "target",
    [
        "train.txt",
        "dev/Art.txt",
        "blind/new.txt",
        "blind/deep/new.txt",
        "harness.toml",
        "gold/Art.txt",
        "runs/crf/manifest.json",
        "submissions/sigmoid.dev.txt",
        "link.txt",
    ],
)
def test_no_output_replaces_data_configuration_or_another_result(week, harness, target):
    Path("link.txt").symlink_to("train.txt")
    before = snapshot()
    for line in (
        "predict --run crf",
        "ensemble crf sigmoid",
        "convert crf --to flat",
        "tune crf.dev globalpointer.dev",
        "report crf --gold gold",
    ):
        assert "--output" in harness(f"{line} -o {target}", 1).stderr
    assert snapshot() == before


def test_a_zip_does_not_replace_a_zipped_test_set(week, harness, file):
    shutil.make_archive("test", "zip", "blind")
    file("harness.toml", Path("harness.toml").read_text().replace("'blind'", "'test.zip'"))
    assert "would change the input" in harness("submit crf --against blind -o test.zip --force", 1).stderr


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("predict a/x.txt --run crf", "predict b/x.txt --run crf"),
        ("predict --run crf.x", "predict a/x.txt --run crf"),
        ("predict --run crf", "predict --run old/crf"),
        ("convert crf --to flat -o out.txt", "convert sigmoid --to flat -o out.txt"),
    ],
)
def test_one_default_name_never_serves_two_things(week, harness, file, first, second):
    file("a/x.txt", "نابلس\n")
    file("b/x.txt", "بيروت\n")
    for name in ("runs/crf.x", "old/crf"):
        shutil.copytree("runs/sigmoid", name)
    harness(first)
    before = snapshot()
    assert "would be lost" in harness(second, 1).stderr
    assert snapshot() == before
    harness(first)


def test_a_command_replaces_its_own_output_and_an_empty_file(week, harness, file):
    file("empty.txt", "")
    for line in ("ensemble crf sigmoid", "tune crf.dev", "report crf --gold gold", "predict --run crf -o empty.txt"):
        harness(line)
        harness(line.replace("crf", "globalpointer") if "predict" not in line else f"{line} --to flat")
    assert "globalpointer" in Path("merge.toml").read_text()


def test_at_any_stop_of_a_retraining_the_run_is_the_old_model_or_the_new(week, finished, stopped_at, file):
    new = week.train("crf", name="unbroken", epochs=2).manifest.model
    old, seen = Run(Path("runs/crf")).manifest().model, set()
    for at in count():
        shutil.rmtree("runs/crf")
        shutil.copytree(finished / "runs/crf", "runs/crf")
        file("runs/crf/notes.md", "mine")
        if not stopped_at(at, lambda: week.train("crf", force=True, epochs=2)):
            break
        assert systems.load("runs/crf").tag("نابلس")
        seen.add(Run(Path("runs/crf")).manifest().model)
        assert week.train("crf", force=True, epochs=2).manifest.model == new
        assert Path("runs/crf/notes.md").read_text() == "mine"
        assert not [path for path in Path("runs").glob(".*") if path.is_dir()]
    assert seen == {old, new}


@pytest.mark.parametrize("at", range(4))
def test_a_stop_while_predictions_are_written_is_not_taken_for_an_edit(week, stopped_at, at):
    week.train("crf", force=True, seed=2)
    assert stopped_at(at, lambda: week.predict("crf"))
    assert {row.state for row in week.status().predictions} == {"current", "stale"}
    week.run()


@pytest.mark.parametrize("trouble", ["diverged", "full disk"])
def test_a_failed_retraining_leaves_the_finished_model(week, harness, monkeypatch, trouble):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in Path("runs/crf").iterdir()}
    steps, loss = count(), CrfHead.loss
    if trouble == "diverged":
        monkeypatch.setattr(CrfHead, "loss", lambda *given: loss(*given) * (1 if next(steps) < 20 else float("nan")))
    else:
        monkeypatch.setattr(tagger_files, "write_tensors", full)
    assert ("finite" if trouble == "diverged" else "No space") in harness("train --system crf --force", 1).stderr
    assert {path: path.read_bytes() for path in Path("runs/crf").iterdir()} == before
    harness("submit ensemble")


def test_forced_seeds_resume_where_they_stopped(project, harness, monkeypatch):
    line = "train --system flat --epochs 3 --seeds 1,2,3 --force"
    harness(line)
    epochs, original = [], Loop.train_epoch

    def counted(loop):
        epochs.append(loop.settings.seed)
        if len(epochs) == 8:
            raise KeyboardInterrupt
        original(loop)

    monkeypatch.setattr(Loop, "train_epoch", counted)
    harness(line, 1)
    harness(line)
    assert epochs == [1, 1, 1, 2, 2, 2, 3, 3, 3, 3]


def half_zeroed(content):
    return content[: len(content) // 2].ljust(len(content), b"\0")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.safetensors", half_zeroed, "is missing or damaged"),
        ("model.safetensors", lambda content: content[:100], "is missing or damaged"),
        ("tokenizer_config.json", None, "is missing or damaged"),
        ("tokenizer.json", lambda content: b"{", "is missing or damaged"),
        ("manifest.json", lambda content: b"{", "is damaged"),
        ("manifest.json", lambda content: b'{"format_version": 99}', "from a later release"),
    ],
)
def test_a_damaged_run_is_refused(week, harness, name, damage, message):
    path = Path("runs/crf", name)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    for line in ("predict --run crf", "run", "train --system crf --reuse"):
        assert message in harness(line, 1).stderr
    assert week.status().runs[0].state == "damaged"
    harness("train --system crf --force")
    harness("predict --run crf")


@pytest.mark.parametrize(("name", "damage"), [("model.safetensors", half_zeroed), ("tokenizer_config.json", None)])
def test_so_is_one_from_before_checksums(root, tmp_path, name, damage):
    path = shutil.copytree(root / "tests/data/stored/1/runs/crf", tmp_path / "crf") / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(Problem, match="damaged"):
        systems.load(path.parent)


def test_a_run_that_is_replaced_while_it_loads_gives_one_model(week, monkeypatch):
    week.train("crf", name="next", seed=2)
    expected = week.predict("next", output="expected.jsonl").path.read_bytes()
    original = tagger_files.load_pretrained

    def replaced_after_the_head_was_read(*arguments, **options):
        if Path("runs/next").exists():
            Path("runs/crf").rename("runs/old")
            Path("runs/next").rename("runs/crf")
        return original(*arguments, **options)

    monkeypatch.setattr(tagger_files, "load_pretrained", replaced_after_the_head_was_read)
    assert week.predict("crf", output="found.jsonl").path.read_bytes() == expected


def test_another_models_int8_file_is_never_used(week):
    pytest.importorskip("onnxruntime")
    expected = week.predict("crf", precision="int8", output="a.jsonl").path.read_bytes()
    week.predict("sigmoid", precision="int8", output="b.jsonl")
    shutil.copy("runs/sigmoid/encoder.int8.onnx", "runs/crf")
    assert week.predict("crf", precision="int8", output="a.jsonl").path.read_bytes() == expected
