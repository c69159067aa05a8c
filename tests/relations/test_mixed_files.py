"""Files of entities and of relations do not make one task."""

from pathlib import Path

import pytest

from harness import Project
from scorer import Problem


@pytest.mark.parametrize("relations_in_train", [True, False])
def test_init_refuses_train_and_test_of_different_kinds(jsonl, records, nested, relations_in_train):
    pairs, entities = jsonl("pairs.jsonl", records(30)), str(nested)
    train, test = (pairs, entities) if relations_in_train else (entities, pairs)
    with pytest.raises(Problem, match=r"entities.*relations|relations.*entities"):
        Project().init(train=train, test=test)
    assert not Path("harness.toml").exists()
