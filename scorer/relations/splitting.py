"""The pairs of one sentence stay together: in splits, in folds and when resampling."""

from collections import defaultdict
from zlib import crc32

from scorer.corpus import Corpus
from scorer.relations.pair import pairs_of


def by_sentence(corpus: Corpus) -> list[list[int]]:
    """The pairs' numbers. One sentence is one `sentence_id` or one text. Files may be sorted by label, so the order
    of the groups is a shuffle that depends on their text alone."""
    groups: dict[str, list[int]] = defaultdict(list)
    first_text: dict[tuple[str, str], str] = {}
    for at, pair in enumerate(pairs_of(corpus)):
        text = "".join(pair.tokens).casefold()
        if pair.sentence_id:
            text = first_text.setdefault((pair.path, pair.sentence_id), text or f"\n{pair.sentence_id}")
        groups[text or f"\t{pair.triple_id}"].append(at)
    return [groups[text] for text in sorted(groups, key=lambda text: (crc32(text.encode(errors="replace")), text))]
