"""What the sentence browser knows of each sentence.

The page holds all of it as JSON, so the parts that occur most often are lists:

    an entity      [type, pieces], and the words of one that is not on whole tokens
    a relation     [label, head, tail]
    a head or tail [the number of its sentence, pieces, words]
    an outcome     [class, gold, predicted], with None for a side that has nothing. A right one is [RIGHT, gold].
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from harness.report.directions import directions
from scorer import Corpus, Sentence, Span
from scorer.analysis.mistakes import mistakes
from scorer.analysis.relation_errors import Outcome, mention_texts, relation_outcomes
from scorer.corpus import Nesting
from scorer.metric.links import Link
from scorer.metric.rules import Rules
from scorer.metric.scoring import NO_DOMAIN
from scorer.relations.mentions import placed
from scorer.relations.pair import Pair, pairs_of
from scorer.spans import Stray, reading_order

Json = list[Any]
RIGHT = "right"


def browsable_sentences(
    gold: Corpus, predictions: Sequence[Corpus], rules: Rules, subtypes: Collection[str]
) -> list[dict[str, Any]]:
    """Return each sentence with the outcomes of each system's entities and relations."""
    rules = rules.for_gold(gold)
    entities_given = not all(rules.scores_entities(prediction, gold) for prediction in predictions)
    relations = []
    if rules.scores_relations:
        relations = [relation_outcomes(one, gold, rules.relation_metric, entities_given) for one in predictions]
    sentences = []
    for at, (truth, position) in enumerate(zip(gold, _positions_in_documents(gold), strict=True)):
        shown = _text(truth, truth.tokens) | position
        if truth.id and truth.id != truth.document:
            shown["id"] = truth.id
        if entities_given:
            shown["mentions"] = [_entity(span) for span in truth.view("all")]
        else:
            shown["entities"] = [_entity_outcomes(one[at], truth, rules.nesting, subtypes) for one in predictions]
        if any(system[at] for system in relations):
            shown["relations"] = [_relation_outcomes(system[at], gold) for system in relations]
        sentences.append(shown)
    return sentences


def browsable_pairs(
    gold: Corpus, predictions: Sequence[Corpus], rules: Rules, subject_first: bool
) -> list[dict[str, Any]]:
    """Return each given pair as a sentence with one relation. The negative label is shown like any other."""
    outcomes = [relation_outcomes(one, gold, rules.relation_metric, entities_given=True) for one in predictions]
    answers = [pairs_of(prediction) for prediction in predictions]
    pairs = []
    for at, pair in enumerate(pairs_of(gold)):
        tokens, subject, other = _words_of_pair(pair, subject_first)
        ends = [at, subject, pair.subject.text], [at, other, pair.object.text]
        relations = []
        for system, answered in zip(outcomes, answers, strict=True):
            kind = system[at][0].kind if system[at] else None
            relations.append([[kind or RIGHT, [pair.label, *ends], [answered[at].label, *ends]]])
        mentions = [[role, pieces] for role, pieces in (("subject", subject), ("object", other)) if pieces]
        pairs.append(_text(pair, tokens) | {"id": pair.triple_id, "mentions": mentions, "relations": relations})
    return pairs


def labels_of(sentences: Sequence[dict[str, Any]], kind: str) -> list[str]:
    """Return the types of the "entities" or the labels of the "relations" among these sentences' outcomes."""
    outcomes = (outcome for sentence in sentences for system in sentence.get(kind, ()) for outcome in system)
    return sorted({side[0] for _, *sides in outcomes for side in sides if side and side[0]})


def _words_of_pair(pair: Pair, subject_first: bool) -> tuple[list[str], Json, Json]:
    """Return the words, and the pieces that a model marks as subject and object. An absent mention has none."""
    found = placed(pair, subject_first)
    words, *ranges = found.words()
    # `placed` puts each absent mention after the sentence, behind a semicolon.
    places = zip(ranges, (found.subject, found.object), strict=True)
    length = min((first - 1 for (first, _), (start, _) in places if start > len(pair.text or "")), default=len(words))
    subject, other = ([[start, end]] if start < length else [] for start, end in ranges)
    return words[:length], subject, other


def _text(gold: Sentence, tokens: Sequence[str]) -> dict[str, Any]:
    leftwards, runs = directions(tokens)
    return {
        "tokens": list(tokens),
        "unspaced": list(_unspaced(tokens, gold.text or "")),
        "domain": gold.domain or NO_DOMAIN,
        "file": Path(gold.path).name,
        "lines": [gold.lines[0], gold.lines[-1]] if gold.lines else [0, 0],
        "rtl": leftwards,
        "runs": runs,
    }


def _unspaced(tokens: Sequence[str], text: str) -> Iterator[int]:
    """Yield the number of each token that has no space before it in the raw text."""
    end = 0
    for at, token in enumerate(tokens):
        start = text.find(token, end)
        if start < 0 or not token:
            return
        if at and start == end:
            yield at
        end = start + len(token)


def _positions_in_documents(gold: Corpus) -> Iterator[dict[str, Any]]:
    """Yield each sentence's document, if it has one, with its number there and the number of sentences."""
    for (_, _, name), members in groupby(
        gold, key=lambda sentence: (sentence.path, sentence.domain, sentence.document)
    ):
        size = len(list(members))
        for number in range(1, size + 1):
            yield {"document": name, "position": [number, size]} if name else {}


def _entity(span: Span) -> Json:
    return [span.type, span.pieces, span.words] if isinstance(span, Stray) else [span.type, span.pieces]


def _entity_outcomes(prediction: Sentence, gold: Sentence, nesting: Nesting, subtypes: Collection[str]) -> list[Json]:
    predicted, true = prediction.view(nesting) + prediction.strays, gold.view(nesting)
    right = sorted(set(true).intersection(predicted), key=reading_order)
    outcomes: list[Json] = [[RIGHT, _entity(span)] for span in right]
    for kind, *spans in mistakes(predicted, true, subtypes):
        outcomes.append([kind, *(_entity(span) if span else None for span in spans)])
    return outcomes


def _relation(link: Link, gold: Corpus) -> Json:
    ends = zip(link.ends, mention_texts(link, gold.sentences), strict=True)
    return [link.label, *([end.sentence, end.pieces, words] for end, words in ends)]


def _relation_outcomes(outcomes: Sequence[Outcome], gold: Corpus) -> list[Json]:
    """Return the outcomes of one sentence's relations, in the order of their heads."""
    rows: list[Json] = []
    for kind, *links in sorted(outcomes, key=lambda outcome: outcome.link.ends):
        true, predicted = (_relation(link, gold) if link else None for link in links)
        rows.append([kind, true, predicted] if kind else [RIGHT, true])
    return rows
