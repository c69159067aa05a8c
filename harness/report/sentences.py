"""What the sentence browser knows of each sentence."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from harness.report.directions import directions
from scorer import Corpus, Sentence
from scorer.analysis.mistakes import mistakes
from scorer.analysis.relation_errors import Outcome, mention_texts, relation_outcomes
from scorer.corpus import Nesting
from scorer.metric.rules import Rules
from scorer.metric.scoring import NO_DOMAIN
from scorer.relations.mentions import placed
from scorer.relations.pair import Pair, pairs_of

# A bar over or under the text: its type, start, end and class and, for an error, that error's number.
Bar = list[Any]
RIGHT, MENTION = "right", "mention"


def browsable_sentences(
    gold: Corpus, predictions: Sequence[Corpus], rules: Rules, subtypes: Collection[str]
) -> list[dict[str, Any]]:
    """Return each sentence with each system's gold and predicted bars, and with its relations if it has any."""
    if gold.kind == "relations":
        outcomes = [relation_outcomes(one, gold, rules.relation_metric, entities_given=True) for one in predictions]
        return [_pair(pair, own) for pair, *own in zip(pairs_of(gold), *outcomes, strict=True)]
    rules = rules.for_gold(gold)
    entities_given = not all(rules.scores_entities(prediction, gold) for prediction in predictions)
    outcomes = []
    if rules.scores_relations:
        outcomes = [relation_outcomes(one, gold, rules.relation_metric, entities_given) for one in predictions]
    sentences = []
    for at, truth in enumerate(gold):
        own = [system[at] for system in outcomes]
        if entities_given:
            mentions = [[span.type, span.start, span.end, MENTION] for span in truth.view("all")]
            shown = _text(truth, truth.tokens, mentions, [[[], []] for _ in predictions])
        else:
            bars = [_entity_bars(prediction[at], truth, rules.nesting, subtypes) for prediction in predictions]
            shown = _text(truth, truth.tokens, [], bars)
        if any(own):
            shown["relations"] = [_relation_rows(system, gold, at) for system in own]
        sentences.append(shown)
    return sentences


def _text(gold: Sentence, tokens: Sequence[str], mentions: list[Bar], systems: list[list[list[Bar]]]) -> dict[str, Any]:
    leftwards, runs = directions(tokens)
    return {
        "tokens": list(tokens),
        "domain": gold.domain or NO_DOMAIN,
        "file": Path(gold.path).name,
        "lines": [gold.lines[0], gold.lines[-1]] if gold.lines else [0, 0],
        "rtl": leftwards,
        "runs": runs,
        "mentions": mentions,
        "systems": systems,
    }


def _entity_bars(prediction: Sentence, gold: Sentence, nesting: Nesting, subtypes: Collection[str]) -> list[list[Bar]]:
    found = mistakes(prediction.view(nesting) + prediction.strays, gold.view(nesting), subtypes)
    errors = {span: [kind, number] for number, (kind, *spans) in enumerate(found) for span in spans}
    return [
        [[span.type, span.start, span.end, *errors.get(span, [RIGHT])] for span in side.view(nesting) + side.strays]
        for side in (gold, prediction)
    ]


def _pair(gold: Pair, systems: Sequence[Sequence[Outcome]]) -> dict[str, Any]:
    """The label of a given pair is drawn as a bar from one of its mentions to the other."""
    tokens, subject, other = placed(gold).words() if gold.text else ([gold.triple_id], (0, 1), (0, 1))
    extent = min(subject[0], other[0]), max(subject[1], other[1])
    bars = []
    for outcomes in systems:
        sides: list[list[Bar]] = [[], []]
        for kind, *links in outcomes:
            for side, link in zip(sides, links, strict=True):
                if link:
                    side.append([link.label, *extent, kind, 0] if kind else [link.label, *extent, RIGHT])
        bars.append(sides)
    return _text(gold, tokens, [["subject", *subject, MENTION], ["object", *other, MENTION]], bars)


def _relation_rows(outcomes: Sequence[Outcome], gold: Corpus, at: int) -> list[dict[str, Any]]:
    """Return a row for each relation of the sentence with this number, in the order of their heads."""
    rows = []
    for outcome in sorted(outcomes, key=lambda outcome: outcome.link.ends):
        kind, true, predicted = outcome
        head, tail = (
            {"text": text, "reach": end.sentence - at, "pieces": end.pieces}
            for end, text in zip(outcome.link.ends, mention_texts(outcome.link, gold.sentences), strict=True)
        )
        labels = {"gold": true.label if true else None, "predicted": predicted.label if predicted else None}
        is_reversed = bool(true and predicted and true.ends != predicted.ends)
        rows.append({"head": head, "tail": tail, **labels, "verdict": kind or RIGHT, "reversed": is_reversed})
    return rows
