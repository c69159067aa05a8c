import json
import shutil
from pathlib import Path

import pytest
import torch
from seqeval.metrics.sequence_labeling import get_entities
from transformers import AutoModelForTokenClassification, AutoTokenizer

from scorer import Problem, Span, read
from systems.heads.released import load_released

SOFTMAX = ["I-PERS", "B-ORG", "O", "B-PERS", "I-ORG", "B-DATE"]
SIGMOID = ["I-PERS", "B-ORG", "B-PERS", "I-ORG"]


def checkpoint(folder, encoder, tags):
    torch.manual_seed(0)
    model = AutoModelForTokenClassification.from_pretrained(encoder, id2label=dict(enumerate(tags))).eval()
    model.classifier.weight.data.normal_()
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


@pytest.mark.parametrize("tags", [SOFTMAX, SIGMOID], ids=["softmax", "sigmoid"])
def test_spans_follow_the_librarys_own_logits(harness, encoder, nested, tags):
    model, tokenizer = checkpoint("released", encoder, tags)
    harness(f"predict {nested} --model released")
    prediction = read("submissions/released.nested.txt")
    assert len(prediction.layout.columns) == 21
    for sentence in prediction:
        inputs = tokenizer(list(sentence.tokens), is_split_into_words=True, return_tensors="pt")
        logits = model(**inputs).logits[0, [inputs.word_ids().index(at) for at in range(len(sentence.tokens))]]
        rows = [dict(zip(tags, row, strict=True)) for row in logits.tolist()]
        rivals = [tags] if "O" in tags else [["O", f"B-{kind}", f"I-{kind}"] for kind in ("PERS", "ORG")]
        channels = [[max(names, key=lambda tag, row=row: row.get(tag, 0)) for row in rows] for names in rivals]
        assert set(sentence.spans) == {Span(k, a, b + 1) for tagged in channels for k, a, b in get_entities(tagged)}
    assert {"PERS", "ORG"} <= prediction.types


def test_what_is_not_a_tagger_is_refused(file, encoder):
    with pytest.raises(Problem, match="not a trained token-classification model"):
        load_released(str(encoder))
    checkpoint("unnamed", encoder, ["LABEL_0", "LABEL_1"])
    with pytest.raises(Problem, match="has the label 'LABEL_0'"):
        load_released("unnamed")


def test_a_checkpoints_code_is_never_run(file, encoder):
    checkpoint("remote", encoder, SOFTMAX)
    file("remote/own.py", f"open({str(Path('ran').resolve())!r}, 'w')")
    config = json.loads(Path("remote/config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForTokenClassification": "own.Model"}
    file("remote/config.json", json.dumps(config | {"attn_implementation": "someone/kernel"}))
    assert load_released("remote").encoder.model.config._attn_implementation == "sdpa"
    file("remote/config.json", json.dumps(config | {"model_type": "own"}))
    with pytest.raises(Problem, match="needs code of its own, which is never run"):
        load_released("remote")
    assert not Path("ran").exists()


def test_a_released_model_is_a_system_whose_run_needs_nothing_else(project, encoder):
    checkpoint("theirs", encoder, SOFTMAX)
    direct = project.predict(model="theirs", output="direct.jsonl").path.read_bytes()
    assert project.train("released", encoder="theirs").dev_f1 is not None
    shutil.rmtree("theirs")
    assert project.predict("released", output="kept.jsonl").path.read_bytes() == direct
    checkpoint("theirs", encoder, SIGMOID)
    with pytest.raises(Problem, match="is stale: the released model theirs has changed"):
        project.submit("direct.jsonl")
