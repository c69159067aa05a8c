"""What the sentence browser knows of each sentence."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from harness.report.directions import directions
from scorer import Sentence
from scorer.analysis.mistakes import mistakes
from scorer.corpus import Nesting
from scorer.metric.scoring import NO_DOMAIN
from scorer.relations.mentions import placed
from scorer.relations.pair import Pair


def browsable(
    gold: Sentence, predictions: Sequence[Sentence], nesting: Nesting, subtypes: Collection[str]
) -> dict[str, Any]:
    """For each system, the gold and the predicted spans as [type, start, end, class], and an error's number.

    A relation spans its two mentions.
    """
    tokens, mentions, extent = list(gold.tokens), [], None
    if isinstance(gold, Pair):
        tokens, subject, other = placed(gold).words() if gold.text else ([gold.triple_id], (0, 1), (0, 1))
        mentions = [["subject", *subject, "mention"], ["object", *other, "mention"]]
        extent = min(subject[0], other[0]), max(subject[1], other[1])
    systems = []
    for prediction in predictions:
        found = mistakes(prediction.view(nesting), gold.view(nesting), subtypes)
        errors = {span: [kind, number] for number, (kind, *spans) in enumerate(found) for span in spans}
        systems.append(
            [
                [[span.type, *(extent or span[1:]), *errors.get(span, ["right"])] for span in side.view(nesting)]
                for side in (gold, prediction)
            ]
        )
    leftwards, runs = directions(tokens)
    return {
        "tokens": tokens,
        "domain": gold.domain or NO_DOMAIN,
        "file": Path(gold.path).name,
        "lines": [gold.lines[0], gold.lines[-1]] if gold.lines else [0, 0],
        "rtl": leftwards,
        "runs": runs,
        "mentions": mentions,
        "systems": systems,
    }
