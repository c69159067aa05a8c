"""An upload is proved before any training, by our own reading and by small scorers that stand for the organisers'."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from harness import Project
from harness.project.rehearsal.figures import Scale, pattern_by_evidence
from scorer import Problem

NAMES = [("Orla Venn", "PER"), ("Tarnby", "GPE"), ("Pim Aldo", "PER"), ("Velmouth", "GPE"), ("Isa", "PER")]
# It reads inclusive ends, and knows nothing of the harness.
SCORER = """
import json, sys
def spans(path):
    return {(r["id"], *e) for r in map(json.loads, open(path)) for e in r["ners"]}
ours, gold = spans(sys.argv[1]), spans(sys.argv[2])
right = len(ours & gold)
precision, recall, f1 = right / len(ours), right / len(gold), 2 * right / (len(ours) + len(gold))
"""
PRINT = 'print(f"Read {len(gold)} spans\\nPrecision: {precision:.4f} Recall: {recall:.4f} F1: {f1:.4f}")'
INIT = "init --train train.jsonl --dev dev.jsonl --test test.jsonl --example example.jsonl"
COMMAND = f"'{sys.executable}' -I -S evaluate.py {{prediction}} {{gold}}"
WITH_SCORER = f'{INIT} --scorer "{COMMAND}"'


def records(verb, count, keys=("id", "sentences", "ners")):
    lines = []
    for at in range(count):
        names = NAMES[at % 5], NAMES[(at + 1) % 5]
        text = f"So {names[0][0]} {verb} {names[1][0]} on day {at}."
        ners = [[text.index(name), text.index(name) + len(name) - 1, kind] for name, kind in names]
        record = {"id": at, "sentences": text, "ners": ners}
        lines.append(json.dumps({key: record[key] for key in keys}) + "\n")
    return "".join(lines)


@pytest.fixture(autouse=True)
def organisers(file, root):
    file("train.jsonl", records("met", 30))
    file("dev.jsonl", records("phoned", 10))
    file("test.jsonl", records("painted", 6, ("id", "sentences")))
    file("example.jsonl", records("painted", 6, ("id", "ners")))
    file("evaluate.py", SCORER + PRINT)
    shutil.copy(root / "tests/harness/guesser.py", ".")


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def with_members():
    with Path("harness.toml").open("a") as config:
        config.writelines(f"[members.{name}]\nsystem = 'guesser:Guesser'\nseed = {ord(name)}\n" for name in "ab")


def test_a_scorer_that_agrees_stands_behind_valid_and_scores_dev(harness):
    assert "full marks, and one with deliberate errors" in harness(WITH_SCORER).stderr
    assert tomllib.loads(Path("harness.toml").read_text())["scorer_pattern"].startswith("F1:")
    with_members()
    result = harness("run")
    assert "Rehearsal" not in result.stderr
    for check in ("with nothing lost", "shape of example.jsonl", "and agreed with ours"):
        assert check in result.stdout
    figures = Project().run().on_dev
    assert 0 < figures.ours < 1 and figures.theirs == pytest.approx(figures.ours, abs=5e-5)
    assert f"scorer gives {100 * figures.theirs:.2f}, and we give {100 * figures.ours:.2f}" in result.stdout
    holders = [path for path in Path().rglob("*") if path.is_file() and b"evaluate.py" in path.read_bytes()]
    assert holders == [Path("harness.toml")]


def test_validate_says_which_checks_are_missing_or_out_of_date(harness):
    harness(INIT.partition(" --example")[0])
    said = harness("validate dev.jsonl --against dev").stdout
    assert "No example of an upload" in said and "scorer has not been run" in said
    edit("task.toml", 'nesting = "all"', 'nesting = "outer"')
    assert "has not been rehearsed" in harness("validate dev.jsonl --against dev").stdout


def test_nothing_is_trained_while_their_scorer_rejects_a_perfect_upload(harness):
    """Our own reading cannot notice this: it reads the upload back by the same wrong convention."""
    harness(WITH_SCORER)
    with_members()
    right = Path("task.toml").read_text()
    train, upload = right.split("[layouts.upload]")
    Path("task.toml").write_text(f"{train}[layouts.upload]{upload.replace('inclusive', 'exclusive')}")
    assert "gets 0.00 from the organisers' scorer" in harness("run", 1).stderr
    assert not Path("trainings.log").exists()
    Path("task.toml").write_text(right)
    harness("run")


def test_an_upload_that_is_edited_out_of_the_examples_shape_is_refused(harness):
    harness(INIT)
    with_members()
    train, upload = Path("task.toml").read_text().split("[layouts.upload]")
    Path("task.toml").write_text(f"{train}[layouts.upload]{upload.replace('ners', 'spans')}")
    assert "example.jsonl: has another shape than our upload" in harness("run", 1).stderr


def test_a_scorer_with_another_metric_shows_both_figures(harness, file):
    file("evaluate.py", SCORER + 'open("scores.txt", "w").write(f"score: {100 * recall:.1f}%")')
    assert "it gives one with deliberate errors 50.00, and we give 57.14" in harness(WITH_SCORER).stderr
    assert not Path("scores.txt").exists()
    assert "disagreed with ours" in harness("validate example.jsonl").stdout


def test_the_manuals_wrapper_serves_a_scorer_with_fixed_paths(harness, file, root):
    file("wrapper.py", (root / "docs/formats.md").read_text().split("```python\n")[1].split("```")[0])
    fixed = SCORER.replace("sys.argv[1]", "'in/res/test.jsonl'").replace("sys.argv[2]", "'in/ref/test.jsonl'")
    file("score.py", fixed + "open('out/scores.txt', 'w').write(f'f1_score: {f1}')")
    assert "deliberate errors 57.14, as we do" in harness(WITH_SCORER.replace("evaluate.py", "wrapper.py")).stderr


def test_what_an_upload_cannot_hold_is_named(harness, file, nested):
    file("harness.toml", f"train = '{nested}'\ndev = 'dev.txt'\ntest = 'test.txt'\ntask = 'flat.toml'\nteam = 'T'\n")
    file("flat.toml", 'name = "t"\nform = "flat"\ntypes = ["CURR", "DATE", "GPE", "MONEY", "OCC", "ORG", "PERS"]')
    file("dev.txt", "Bank B-ORG\nof I-ORG\nTarnby I-ORG B-GPE\n")
    file("test.txt", "Velmouth\nagain\n")
    with_members()
    said = harness("run --vote").stderr
    assert "scores only 66.67 of 100.00 as an upload, which loses 1 of 2 annotations: GPE 'Tarnby' at dev.txt:3" in said


def test_a_dev_that_was_set_aside_is_rehearsed_through_the_organisers_own_file(harness):
    assert "the gold labels of train.jsonl" in harness(WITH_SCORER.replace(" --dev dev.jsonl", "")).stderr
    with_members()
    figures = Project().run(vote=True, allow_test_labels=True).on_dev
    assert figures.theirs == pytest.approx(figures.ours, abs=5e-5)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("raise KeyError('ners')", "ended with status 1, after this:"),
        ("print('done')", "which number is the scorer's figure?"),
        ("print('F1', 0.5)", "gets 50.00 from the organisers' scorer"),
    ],
)
def test_a_failing_scorer_is_explained_and_the_folder_is_kept(harness, file, code, said):
    file("evaluate.py", code)
    assert said in harness(WITH_SCORER, 1).stderr
    file("evaluate.py", SCORER + PRINT)
    with_members()
    assert "On dev, the organisers' scorer gives" in harness("run").stdout


def test_the_scorer_has_a_time_limit_no_shell_and_only_copies(harness, file):
    assert "without a shell" in harness(f'{INIT} --scorer "cat {{prediction}} > out"', 1).stderr
    assert "needs {prediction}" in harness(f"{INIT} --scorer evaluate.py", 1).stderr
    assert not Path("harness.toml").exists()
    dev = Path("dev.jsonl").read_text()
    file("evaluate.py", SCORER + PRINT + "\nopen(sys.argv[2], 'w').close()\nassert sys.argv[3] == '$(touch x);'")
    Project().init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl", scorer=f"{COMMAND} '$(touch x);'")
    assert Path("dev.jsonl").read_text() == dev
    file("evaluate.py", "import time; time.sleep(60)")
    edit("harness.toml", "[training]", "scorer_seconds = 0.2\n[training]")
    with pytest.raises(Problem, match=r"took over 0\.2 seconds"):
        Project().run()


@pytest.mark.parametrize(
    "output",
    [
        "{f}",
        "Macro F1: {percent:.2f}%\nf1_score_few_shot: {other}",
        "P: {other}, R: {other}, F1: {f:.6f}",
        "=== 6_1_NER ===\nMacro-F1: {other}\nMicro-F1: {f:.3f}\n=== 6_2_RE ===\nMacro-F1: 0.0\nMicro-F1: 0.0",
        "precision recall f1-score\n  PER  {other}  {other}  {other}  12\nmicro avg  {other}  {other}  {f:.2f}  20",
        '{{"n": 20, "iou": {f}}}',
        "12:01:{seconds} read /tmp/a{seconds}/p.json; F-score = {percent:.1f}",
    ],
)
def test_the_figure_is_found_in_what_scorers_print(output):
    perfect, spoiled, later = (
        output.format(f=f, percent=100 * f, other=other, seconds=int(50 * f))
        for f, other in ((1.0, 1.0), (0.625, 0.7), (0.05, 0.1))
    )
    scale = Scale.of(pattern_by_evidence(perfect, spoiled, 0.625), perfect)
    assert scale.figure(perfect).value == 1 and scale.figure(spoiled).equals(0.625) and scale.figure(later).equals(0.05)
    assert not scale.figure(spoiled).equals(0.64)


def test_the_ensemble_of_a_json_task_is_named_as_json_lines_unless_the_folder_has_one_as_text(harness):
    harness(INIT)
    with_members()
    assert Project().run(vote=True).prediction.name == "ensemble.jsonl"
    assert Project().ensemble("a", "b").path.name == "ensemble.jsonl" and not Path("submissions/ensemble.txt").exists()
    Path("submissions/ensemble.jsonl").unlink()
    Project().ensemble("a", "b", output="submissions/ensemble.txt")  # as an earlier release named it
    assert "$ harness ensemble" not in harness("run --vote").stdout
    assert Project().ensemble("a", "b").path.name == "ensemble.txt"
