import json
import random
import shutil
from pathlib import Path

import pytest

from harness import Project

PEOPLE, PLACES = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo"], ["Oslo", "Rome", "Lima", "Bern", "Riga"]
VERBS = {"rules": "leads", "likes": "visits", "saw": "Other"}
WORDS = [*PEOPLE, *PLACES, *VERBS, *VERBS.values(), "and", "then", "today", "so"]


def made_up(count, first=0, blind=False):
    """The verb tells the relation of a person to a place. The pair in reverse has none."""
    records = []
    for number in range(first, first + count):
        rng = random.Random(number)
        person, verb, place = rng.choice(PEOPLE), list(VERBS)[number % 3], rng.choice(PLACES)
        sentence = f"{person} {verb} {place} {number}"
        for name, subject, other, label in (("a", person, place, VERBS[verb]), ("b", place, person, "Other")):
            pair = {"sentence_id": str(number), "sentence": sentence, "triple_id": f"t{number}{name}"}
            records.append(pair | {"subject": subject, "object": other, "relation": "" if blind else label})
    return records


def save(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), "utf-8")
    return path


@pytest.fixture(scope="session")
def records():
    return made_up


@pytest.fixture
def jsonl(file):
    return save


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A tiny random BERT and a tiny random Llama, which know the made-up words."""
    import string

    import torch
    import transformers as hf

    letters = sorted({*string.ascii_letters, *string.digits, *string.punctuation})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *letters, *("##" + letter for letter in letters)]
    tokenizer = hf.BertTokenizer({piece: at for at, piece in enumerate(pieces)}, do_lower_case=False, eos_token="[SEP]")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    folder = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    bert = hf.BertModel(hf.BertConfig(vocab_size=len(pieces), max_position_embeddings=40, **sizes))
    llama = hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=len(pieces), initializer_range=0.2, eos_token_id=3, **sizes))
    for name, model in (("bert", bert), ("llama", llama)):
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return folder


def lay_out(folder, models):
    for name, pairs in {"train": made_up(36), "dev": made_up(9, 100), "gold": made_up(6, 200)}.items():
        save(Path(folder, f"{name}.jsonl"), pairs)
    save(Path(folder, "test.jsonl"), made_up(6, 200, blind=True))
    project = Project(folder)
    project.init(train="train.jsonl", dev="dev.jsonl", test="test.jsonl", encoder=models / "bert", team="Team")
    with Path(folder, "harness.toml").open("a") as config:
        config.write("epochs = 8\npatience = 8\nbatch_size = 6\nlearning_rate = 1e-2\nhead_learning_rate = 1e-2\n")
    return project


@pytest.fixture
def begun(file, models):
    """The current folder, after `init` on a relation task."""
    return lay_out(".", models)


@pytest.fixture(scope="session")
def voted(tmp_path_factory, models):
    project = lay_out(tmp_path_factory.mktemp("voted"), models)
    project.run()
    return project.folder


@pytest.fixture
def done(file, voted):
    """The current folder, after `run` on a relation task."""
    shutil.copytree(voted, ".", dirs_exist_ok=True)
    return Project()
