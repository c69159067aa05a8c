"""A made-up team, from two corpora and a colleague's file to a released system that is loaded in a clean folder."""

import json
import shutil
from pathlib import Path

from huggingface_hub import ModelCard

import scorer
import systems

OTHER_NAMES = {"PERS": "PER", "ORG": "ORG"}
COLLEAGUES_NAMES = {"PERS": "person", "ORG": "organization", "GPE": "city"}


def other_corpus(own):
    """Return other sentences, in one column of tags, that mark only people and organisations."""
    blocks = []
    for sentence in own:
        tags = ["O"] * len(sentence.tokens)
        for kind, start, end in sentence.spans:
            if kind in OTHER_NAMES and set(tags[start:end]) == {"O"}:
                tags[start:end] = [f"{'I' if at else 'B'}-{OTHER_NAMES[kind]}" for at in range(end - start)]
        rows = [*["! O"] * 3, *map(" ".join, zip(sentence.tokens, tags, strict=True))]
        blocks.append("\n".join(rows) + "\n")
    return "\n".join(blocks)


def colleagues_file(gold):
    """Return a bare list of entities for each line, with character offsets and scores, as GLiNER gives them."""
    lines = []
    for sentence in gold:
        found = []
        for span in sentence.spans:
            if span.type in COLLEAGUES_NAMES:
                start, text = sum(len(token) + 1 for token in sentence.tokens[: span.start]), sentence.mention(span)
                label = COLLEAGUES_NAMES[span.type]
                found.append({"start": start, "end": start + len(text), "text": text, "label": label, "score": 0.9})
        lines.append(json.dumps(found) + "\n")
    return "".join(lines)


def test_a_team_uses_all_that_it_has_and_releases_what_it_submitted(
    project, harness, file, tmp_path_factory, monkeypatch
):
    home, config = Path.cwd(), Path("harness.toml").read_text().replace("epochs = 12", "epochs = 6")
    file("private/news.txt", other_corpus(scorer.read("train.txt")))
    config = config.replace("train = 'train.txt'", "train = ['train.txt', 'private/news.txt']")
    config += "[members.crf]\nsystem = 'crf'\n[members.sigmoid]\nsystem = 'sigmoid'\n"
    file("harness.toml", config)
    refused = harness("train --system crf", 1).stderr
    assert 'rename = { PER = "PERS" }' in refused
    config += '[files."private/news.txt"]\nrename = { PER = "PERS" }\n'
    file("harness.toml", config + '[files."ana/*"]\nrename = { person = "PERS", organization = "ORG", city = "GPE" }\n')
    own = project.run()
    assert all("GPE" in member.manifest.treatments[1].unknown for member in own.members)

    for split, gold in (("dev", "dev"), ("test", "gold")):
        file(f"ana/{split}.jsonl", colleagues_file(scorer.read(gold)))
    assert project.score("ana/test.jsonl", "gold").overall.precision == 1
    harness("tune crf.dev sigmoid.dev ana/dev.jsonl -o team.toml")
    harness("ensemble crf sigmoid ana/test.jsonl --merge team.toml -o submissions/team.txt")
    harness("submit team")
    [reason] = harness("export team", 1).stderr.partition("nothing was written.\n")[2].splitlines()
    assert reason.startswith("  ana/test.jsonl: was not predicted by a run") and not Path("exports").exists()

    assert f"the system of the upload submissions/{own.path.name}" in harness("export ensemble --gold gold").stderr
    uploaded, test, figure = scorer.read(own.path), scorer.read("blind"), project.score(own.path, "gold").value
    clean = tmp_path_factory.mktemp("clean")
    released = Path(shutil.move("exports/ensemble", clean))
    for folder in ("runs", "submissions", "private", "ana"):
        shutil.rmtree(folder)
    monkeypatch.chdir(clean)
    system = systems.load("ensemble")
    assert [sentence.spans for sentence in system.predict(test)] == [sentence.spans for sentence in uploaded]
    texts = [" ".join(sentence.tokens) for sentence in test]
    assert any(sentence.spans for sentence in system.tag(texts))
    [document] = system.tag_documents("\n".join(texts))
    assert len(document.sentences) > 1 and document.entities()
    card = ModelCard.load(released / "README.md")
    assert [result.metric_value for result in card.data.eval_results] == [round(100 * figure, 2)] and figure > 0
    assert "news.txt" in card.text and "PER as PERS" in card.text
    for path in released.rglob("*.*"):
        assert not any(secret.encode() in path.read_bytes() for secret in (str(home.parent), "private/", *texts)), path
