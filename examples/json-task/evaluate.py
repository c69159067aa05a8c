"""The scorer of this made-up task, which ranks by macro-F1: python evaluate.py PREDICTION GOLD"""

import json
import sys
from pathlib import Path


def entities(path):
    records = map(json.loads, Path(path).read_text("utf-8").splitlines())
    return {(span["label"], record["id"], span["start"], span["end"]) for record in records for span in record["spans"]}


predicted, gold = map(entities, sys.argv[1:])
scores = []
for label in {entity[0] for entity in gold}:
    ours, theirs = ({entity for entity in side if entity[0] == label} for side in (predicted, gold))
    scores.append(2 * len(ours & theirs) / (len(ours) + len(theirs)))
print(f"F1: {sum(scores) / len(scores):.4f}")
