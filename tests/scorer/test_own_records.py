"""The quick reading of our own JSON Lines gives what the general reader gives."""

import json
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from scorer import Problem, read
from scorer.formats.records import cutting

SPANS = st.lists(
    st.fixed_dictionaries(
        {"type": st.sampled_from(["A", "B", "A", "B", "C|"]), "start": st.integers(0, 1), "end": st.integers(1, 3)},
        optional={"score": st.sampled_from([0.25, 1, "0.5", None]), "text": st.just("a")},
    ),
    max_size=3,
)
RECORDS = st.fixed_dictionaries(
    {"tokens": st.sampled_from([["a", "b", "c"]] * 5 + [["a", ""], []]), "spans": SPANS},
    optional={"candidates": SPANS, "domain": st.just("news"), "document": st.just("d"), "id": st.just(7)},
)


def outcome(path, **options):
    try:
        return list(read(path, **options))
    except Problem as problem:
        return str(problem)


@settings(max_examples=150)
@given(records=st.lists(RECORDS, min_size=1, max_size=2), blind=st.booleans())
def test_both_ways_of_reading_agree(tmp_path_factory, records, blind):
    first = {"tokens": ["a"], "spans": [{"type": "A", "start": 0, "end": 1}]}
    path = tmp_path_factory.getbasetemp() / "own.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in [first, *records]))
    with patch.object(cutting, "usual_parts", return_value=None) as declined:
        general = outcome(path, blind=blind)
    assert outcome(path, blind=blind) == general and (declined.called or isinstance(general, str))
