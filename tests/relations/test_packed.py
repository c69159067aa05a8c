"""`packed`, in which the pairs of a text share a pass."""

import logging
import random
from itertools import permutations
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

import scorer
import systems
from harness import Project
from scorer import Problem
from scorer.relations.pair import Mention, Pair
from systems.encoding.encoder import Encoder
from systems.encoding.pretrained import load_pretrained
from systems.encoding.subwords import SubwordSplitter
from systems.relations import levitation
from systems.relations.levitation import takes_markers
from systems.relations.packing import LINKS_PER_ROW, MARKERS, packed_rows, subwords_of
from systems.settings import Encoding
from systems.training.steps import Stepper
from tests.relations.conftest import PEOPLE, PLACES, WORDS, lay_out, made_up, save
from tests.relations.test_marker import assert_gives_the_runs_answers_elsewhere
from tests.systems.test_families import SIZES, TEXT, family  # noqa: F401 (a fixture)

# The tiny ModernBERT has one layer, which attends to the whole text.
SHARING = ("bert", "distilbert", "electra", "roberta", "xlm-roberta", "modernbert")


def all_pairs(words, mentions):
    """Return every ordered pair of the mentions, each of which is a first word, an exclusive last word and a type."""
    text, tokens, found = " ".join(words), tuple(words), []
    for first, end, kind in mentions:
        stop = len(" ".join(words[:end]))
        spelt = " ".join(words[first:end])
        found.append(Mention(spelt, stop - len(spelt), stop, kind))
    return [Pair(tokens, text=text, subject=one, object=other) for one, other in permutations(found, 2)]


def probabilities(model, pairs):
    return torch.tensor([list(pair.probabilities.values()) for pair in model.predict(pairs)])


@pytest.fixture(scope="module")
def tokenizer(models):
    return transformers.AutoTokenizer.from_pretrained(models / "bert")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, models):
    return lay_out(tmp_path_factory.mktemp("packed"), models).train("packed", learning_rate=3e-3, epochs=12)


def test_it_learns_labels_and_their_direction(trained):
    gold = scorer.read(trained.folder.parent.parent / "gold.jsonl")
    answers = list(systems.load(trained.folder).predict(gold))
    assert trained.manifest.relations.packed and trained.dev_f1 == 1
    assert [pair.label for pair in answers] == [pair.label for pair in gold]
    assert all(sum(pair.probabilities.values()) == pytest.approx(1) for pair in answers)
    assert {frozenset(pair.probabilities) for pair in answers} == {frozenset(["leads", "visits", "Other"])}


@pytest.mark.parametrize("length", [12, 120])
def test_an_answer_does_not_depend_on_the_other_pairs(trained, length):
    rng, model = random.Random(length), systems.load(trained.folder)
    words = rng.choices(WORDS, k=length)
    starts = [rng.randrange(length - 3) for _ in range(12)]
    pairs = all_pairs(words, [(start, start + rng.randint(1, 3), None) for start in starts])
    pairs += all_pairs(["Ada", "rules", "Oslo"], [(0, 1, None), (2, 3, None)])
    rng.shuffle(pairs)
    together = probabilities(model, pairs)[::7]
    alone = torch.cat([probabilities(model, [pair]) for pair in pairs[::7]])
    assert torch.allclose(together, alone, atol=1e-5) and together.std(0).max() > 0.1


def test_nested_mentions_and_mentions_with_the_same_boundaries_are_told_apart(file, models):
    """Each sentence has a phrase, a word inside it, and that word again as another type."""
    labels = {("ORG", "GPE"): "based_in", ("GPE", "LOC"): "governs", ("LOC", "ORG"): "hosts"}
    records = []
    for number in range(24):
        words = [PEOPLE[number % 6], "so", PLACES[number % 5], "today"]
        for at, pair in enumerate(all_pairs(words, [(0, 3, "ORG"), (2, 3, "GPE"), (2, 3, "LOC")])):
            record = {"sentence": pair.text, "triple_id": f"{number}-{at}"}
            for role, mention in (("subject", pair.subject), ("object", pair.object)):
                record[role] = {"text": mention.text, "start": mention.start, "end": mention.end, "type": mention.type}
            records.append(record | {"relation": labels.get((pair.subject.type, pair.object.type), "Other")})
    files = {"train": save("train.jsonl", records[:108]), "dev": save("dev.jsonl", records[108:])}
    fast = {"epochs": 8, "batch_size": 3, "head_learning_rate": 1e-2, "type_penalty": 0}
    assert Project().train("packed", encoder=models / "bert", **files, **fast).dev_f1 == 1


def test_a_pair_with_two_labels_learns_both(file, models):
    records = made_up(18)
    records += [pair | {"triple_id": f"{pair['triple_id']}2", "relation": "knows"} for pair in records[::6]]
    fast = {"epochs": 20, "batch_size": 6, "learning_rate": 3e-3, "head_learning_rate": 1e-2}
    run = Project().train("packed", encoder=models / "bert", train=save("train.jsonl", records), no_dev=True, **fast)
    found = next(systems.load(run.folder).predict(scorer.read("train.jsonl"))).probabilities
    assert min(found["leads"], found["knows"]) > 0.3


@settings(max_examples=40, deadline=None)
@given(st.integers(2, 300), st.integers(12, 60), st.data())
def test_markers_stand_on_their_mentions_in_a_text_of_any_length(tokenizer, length, limit, data):
    words = random.Random(length).choices(WORDS, k=length)  # each is one sub-word
    starts = data.draw(st.lists(st.integers(0, length - 1), min_size=2, max_size=5))
    mentions = [(start, min(start + data.draw(st.integers(1, 40)), length), str(at)) for at, start in enumerate(starts)]
    pairs = all_pairs(words, mentions)
    rows = packed_rows(pairs, SubwordSplitter(tokenizer, limit, True), False)
    assert sorted(pair for row in rows for pair in row.pairs) == list(range(len(pairs)))
    for row in rows:
        read = tokenizer.convert_ids_to_tokens(row.ids)
        assert len(read) <= limit
        for number, link, backward in row.questions:
            anchors = row.links[link][::-1] if backward else row.links[link]
            for anchor, mention in zip(anchors, (pairs[number].subject, pairs[number].object), strict=True):
                shown, whole = " ".join(read[anchor.first : anchor.last + 1]), mention.text
                assert anchor.type == mention.type and shown
                if length <= limit - 2 or len(whole.split()) <= (limit - 5) // 8:
                    assert shown == whole
                else:
                    assert whole.startswith(shown.partition(" . . . ")[0])


@pytest.mark.parametrize("length", [250, 2000])
def test_hundreds_of_entities_cost_a_few_inputs_for_each_pair(tokenizer, length):
    step = length // 200
    pairs = all_pairs(["so"] * length, [(step * at, step * at + 1, None) for at in range(200)])
    rows = packed_rows(pairs, SubwordSplitter(tokenizer, 256, False), False)
    assert max(row.size for row in rows) <= 256 + MARKERS * LINKS_PER_ROW
    assert sum(row.size for row in rows) <= (4 if length < 256 else 8) * len(pairs)


def test_the_encoder_never_gets_more_than_a_batch_at_once(trained):
    model, shapes = systems.load(trained.folder), []
    model.predictor.batch_subwords = 600
    model.encoder.model.register_forward_pre_hook(
        lambda _, args, named: shapes.append(named["position_ids"].shape), with_kwargs=True
    )
    pairs = all_pairs(["so"] * 100, [(2 * at, 2 * at + 1, None) for at in range(50)])
    assert len(probabilities(model, pairs)) == 50 * 49
    assert len(shapes) > 1 and max(rows * inputs for rows, inputs in shapes) <= 600


def test_mentions_are_found_behind_vowel_marks_and_inside_words(encoder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    text = "زَارَ مَدِيـنَةَ نَابُلُس Obama-Oslo"
    found = subwords_of(text, SubwordSplitter(tokenizer, 64, True))
    for mention, plain in (("مَدِيـنَةَ", "مدينة"), ("نَابُلُس", "نابلس"), ("Obama", "Obama"), ("Oslo", "Oslo")):
        first, last, _ = found.anchor((text.index(mention), text.index(mention) + len(mention)), None)
        assert found.ids[first : last + 1] == tokenizer(plain, add_special_tokens=False)["input_ids"]


def test_each_family_shares_a_pass_rightly_or_reads_pair_by_pair(family, file, caplog):  # noqa: F811
    kind, pairs = transformers.AutoConfig.from_pretrained(family).model_type, save("pairs.jsonl", made_up(6))
    with caplog.at_level(logging.WARNING):
        run = Project().train("packed", encoder=family, train=pairs, no_dev=True, epochs=2, max_subwords=128)
    assert run.manifest.relations.packed == (kind in SHARING)
    assert ("reads each pair on its own" in caplog.text) == (kind not in SHARING)
    model = systems.load(run.folder)
    asked = all_pairs(TEXT.split(), [(0, 2, None), (1, 2, None), (3, 4, None), (13, 14, None)])
    alone = torch.cat([probabilities(model, [pair]) for pair in asked])
    assert torch.allclose(probabilities(model, asked), alone, atol=1e-5)

    subwords = subwords_of(TEXT, model.encoder.split)
    first, last, _ = subwords.anchor((TEXT.index("Oslo"), TEXT.index("Oslo") + 4), None)
    tokens = model.encoder.tokenizer.convert_ids_to_tokens(subwords.ids[first : last + 1])
    assert "".join(tokens).replace("##", "").strip("Ġ▁") == "Oslo"


@pytest.mark.parametrize("ignored", ["position_ids", "attention_mask"])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_an_encoder_that_ignores_an_argument_is_noticed(models, attention, ignored):
    model, tokenizer, _ = load_pretrained(str(models / "bert"), transformers.AutoModel)
    model.set_attn_implementation(attention)
    encoder = Encoder(model, tokenizer, Encoding(max_subwords=24))
    assert takes_markers(encoder)
    model.register_forward_pre_hook(lambda _, args, named: (args, named | {ignored: None}), with_kwargs=True)
    assert not takes_markers(encoder)


@pytest.mark.parametrize(("kind", "sizes"), [("modernbert", {"local_attention": 16}), ("mpnet", {})])
def test_an_encoder_that_also_counts_places_in_the_row_cannot_share(tokenizer, kind, sizes):
    """ModernBERT's later layers see only their neighbours, and MPNet adds a bias by distance."""
    config = transformers.AutoConfig.for_model(
        kind, **SIZES | sizes | {"num_hidden_layers": 2, "initializer_range": 0.2}
    )
    assert not takes_markers(Encoder(transformers.AutoModel.from_config(config), tokenizer, Encoding(max_subwords=32)))


def test_a_run_whose_encoder_stops_obeying_is_refused(trained, monkeypatch):
    right = levitation.levitated_states
    monkeypatch.setattr(levitation, "levitated_states", lambda e, inputs, at, mask: right(e, inputs, 0 * at, mask))
    with pytest.raises(Problem, match="bert encoder that no longer obeys"):
        systems.load(trained.folder)


def test_a_stopped_training_resumes_to_the_same_weights(begun, stopped_at):
    quick = {"epochs": 2, "checkpoint_minutes": 0}
    whole = begun.train("packed", name="whole", **quick)
    assert stopped_at(8, lambda: begun.train("packed", **quick), Stepper, "step")
    assert begun.train("packed", **quick).manifest.files == whole.manifest.files


def test_an_export_gives_the_runs_answers(begun, tmp_path_factory, monkeypatch):
    begun.train("packed", epochs=1)
    with pytest.raises(Problem, match="packed cannot predict in int8"):
        begun.predict("packed", precision="int8")
    assert not list(Path("submissions").glob("packed*"))
    assert_gives_the_runs_answers_elsewhere(begun, "packed", tmp_path_factory.mktemp("elsewhere"), monkeypatch)
