"""The baseline scorer: read both column files, and call seqeval once per type. Prints micro-F1.

`report` calls classification_report, which gives the figures that `harness score` does;
`lean` makes seqeval's cheapest call.
"""

import sys
from pathlib import Path

from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import precision_recall_fscore_support


def read(path: str) -> list[list[list[str]]]:
    sentences: list[list[list[str]]] = [[]]
    with Path(path).open(encoding="utf-8") as lines:
        for line in lines:
            if fields := line.split():
                sentences[-1].append(fields[1:])
            elif sentences[-1]:
                sentences.append([])
    return [sentence for sentence in sentences if sentence]


def main(call: str, prediction_path: str, gold_path: str) -> None:
    files = read(gold_path), read(prediction_path)
    right = counted = 0.0
    for column in range(len(files[0][0][0])):
        gold, prediction = ([[row[column] for row in sentence] for sentence in file] for file in files)
        if call == "report":
            precision, recall, _, support = classification_report(gold, prediction, output_dict=True)[
                "micro avg"
            ].values()
        else:
            precision, recall, _, support = precision_recall_fscore_support(gold, prediction, average="micro")
        right += recall * support
        counted += support + (recall * support / precision if precision else 0)
    print(2 * right / counted)


if __name__ == "__main__":
    main(*sys.argv[1:])
