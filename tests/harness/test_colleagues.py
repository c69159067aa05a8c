"""A colleague's dev and test files, from the score to the upload."""

import json
from pathlib import Path

import pytest

from harness.project.files.merge_file import load_merge
from scorer import read

TABLE = '[files."ana/*.jsonl"]\nrename = { place = "GPE" }\ndrop = ["misc"]\n'


def as_gliner_does(gold, path):
    """Write the gold's places as likely, and the first word of each sentence as an unlikely one."""
    rows = []
    for sentence in read(gold):
        scores = {(0, 1): 0.2} | {span[1:]: 0.9 for span in sentence.spans if span.type == "GPE"}
        rows.append([{"start": 0, "end": 1, "text": sentence.tokens[0][0], "label": "misc", "score": 0.5}])
        for (first, last), chance in scores.items():
            end, words = len(" ".join(sentence.tokens[:last])), " ".join(sentence.tokens[first:last])
            rows[-1].append({"start": end - len(words), "end": end, "text": words, "label": "place", "score": chance})
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def team(file, guessing):
    project = guessing(".")
    project.train(system="guesser:Guesser", name="a")
    project.predict("a", system="guesser:Guesser")
    project.predict("a", "dev", system="guesser:Guesser")
    as_gliner_does("dev", "ana/gliner_dev.jsonl")
    as_gliner_does("gold", "ana/gliner_test.jsonl")
    file("harness.toml", Path("harness.toml").read_text() + TABLE)
    return project


def test_a_colleagues_probabilities_reach_the_upload(team, harness):
    places = sum(span.type == "GPE" for sentence in read("gold") for span in sentence.spans)
    alone = team.score("ana/gliner_test.jsonl", "gold").by_type["GPE"]
    assert alone.tp == places and alone.fp
    harness("tune a.dev ana/gliner_dev.jsonl -o submissions/merge.toml")
    harness("ensemble ana/gliner_test.jsonl a --merge submissions/merge.toml")
    merged, ours = (team.score(name, "gold").by_type["GPE"] for name in ("ensemble", "a"))
    assert merged.tp == places and merged.fp < ours.fp
    assert load_merge(Path("submissions/merge.toml")).members[1].log_probability > 0
    for line in "submit ensemble", "compare a ana/gliner_test.jsonl --gold gold", "errors ana/gliner_test.jsonl gold":
        harness(line)
    harness("report a ana/gliner_test.jsonl --gold gold")
    assert team.score(team.submit("ana/gliner_test.jsonl"), "gold").by_type["GPE"] == alone


def test_a_changed_renaming_or_file_makes_the_merge_stale(team, harness, file):
    harness("tune a.dev ana/gliner_dev.jsonl -o submissions/merge.toml")
    harness("ensemble ana/gliner_test.jsonl a --merge submissions/merge.toml")
    config = Path("harness.toml").read_text()
    assert "renaming" not in harness("status").output
    file("harness.toml", config.replace('"GPE"', '"LOC"'))
    assert "the renaming of ana/gliner_dev.jsonl was place to GPE" in " ".join(harness("status").output.split())
    assert "is stale: the renaming of ana/gliner_test.jsonl" in harness("submit ensemble", code=1).output
    refusal = harness("ensemble ana/gliner_test.jsonl a --merge submissions/merge.toml", code=1).output
    assert "has the renaming place to LOC" in refusal
    file("harness.toml", config)
    file("ana/gliner_dev.jsonl", Path("ana/gliner_dev.jsonl").read_text().replace("0.9", "0.8"))
    assert "ana/gliner_dev.jsonl has changed" in " ".join(harness("status").output.split())
    again = harness("ensemble ana/gliner_test.jsonl a --merge submissions/merge.toml").output
    assert "harness tune" in again


def test_the_cases_merge_outside_a_project(harness, root, file):
    for case in (root / "tests/data/cases/teammates").iterdir():
        file(case.name, case.read_bytes())
    names = "--rename person=PER --rename location=LOC --rename organization=ORG"
    harness(f"ensemble gliner_bare.jsonl trainer.txt gliner_names.jsonl hf.jsonl gold.conll {names} -o all.txt")
    harness(f"ensemble gliner_bare.jsonl gliner_names.jsonl {names} -o texts.jsonl")
    harness("ensemble trainer.txt hf.jsonl -o two.jsonl")
    for merged in "all.txt", "texts.jsonl", "two.jsonl":
        result = json.loads(harness(f"score {merged} gold.conll --format json").stdout)
        assert result["overall"]["tp"] == 4 and result["score"] == 1 and "stale" not in result
    harness("convert gliner_bare.jsonl --like gold.conll -o like.txt")
    assert Path("like.txt").read_bytes() == Path("gold.conll").read_bytes()
    harness("ensemble hyphen.jsonl hyphen-gold.txt -o hyphen.txt")
    assert read("hyphen.txt")[0].spans == read("hyphen-gold.txt")[0].spans
    for name in "hyphen.jsonl --against hyphen-gold.txt", "trainer.txt --against gold.conll":
        assert "Pack it with submit" in harness(f"validate {name} --task auto", code=1).output


def test_a_file_for_dev_is_not_scored_as_one_for_test(harness, file):
    file("dev.txt", "Ana B-PER\nsings O\n")
    file("test.txt", "Bo B-PER\nsings O\n")
    file("harness.toml", 'dev = "dev.txt"\ntest = "test.txt"\ntask = "auto"\n')
    file("p.jsonl", '[{"start": 0, "end": 3, "text": "Ana", "label": "PER"}]\n')
    harness("score p.jsonl dev")
    assert "p.jsonl:1: fits dev.txt, and not test.txt" in harness("score p.jsonl", code=1).output


def test_the_commands_that_refresh_an_ensemble_tune_again_after_a_new_renaming(team, harness, file):
    harness("tune a.dev ana/gliner_dev.jsonl")
    harness("ensemble ana/gliner_test.jsonl a --merge merge.toml")
    file(
        "harness.toml",
        Path("harness.toml").read_text().replace('drop = ["misc"]', "").replace(" }", ', misc = "LOC" }'),
    )
    [commands] = {row.refresh for row in team.status().predictions if row.state == "stale"}
    for command in commands.split(" && "):
        harness(command.removeprefix("harness "))
    assert "stale" not in harness("status").output
    harness("submit ensemble")


def test_tune_names_a_member_that_is_better_than_the_merge(harness, file):
    """The members agree on News, so a merge that is fitted there cannot tell whom to trust on Web."""
    rows = {"gold": ("B-PER", "B-LOC"), "ana": ("B-PER", "B-LOC"), "bo": ("B-PER", "O"), "cy": ("B-PER", "O")}
    for name, tags in rows.items():
        for domain, tag in zip(("News", "Web"), tags, strict=True):
            file(f"{name}/{domain}.txt", "".join(f"{domain}{at} {tag}\nis O\n\n" for at in range(20)))
    file("bo/Web.txt", Path("bo/Web.txt").read_text().replace("is O", "is B-LOC"))
    file("cy/Web.txt", Path("bo/Web.txt").read_text())
    assert "ana alone scores 100.00, which is above" in harness("tune ana bo cy --gold gold -o merge.toml").stderr
