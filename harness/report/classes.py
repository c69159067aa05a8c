"""The classes of errors, in words that need no manual."""

from harness.tables.render import Cell, Table
from scorer.analysis.errors import ErrorAnalysis
from scorer.analysis.mistakes import BOTH, MISSED, SPURIOUS, WRONG_BOUNDARY, WRONG_TYPE, class_name
from scorer.analysis.relation_errors import MISSED_ENTITY, SPURIOUS_ENTITY, WRONG_DIRECTION, WRONG_LABEL

MEANINGS = {
    WRONG_TYPE: "Found, but given another type.",
    WRONG_BOUNDARY: "The right type, on a span that only overlaps the gold one.",
    BOTH: "Another type, on a span that only overlaps the gold one.",
    MISSED: "In the gold, but not predicted.",
    SPURIOUS: "Predicted, but not in the gold.",
    WRONG_LABEL: "The right two mentions, with another label.",
    WRONG_DIRECTION: "The right label, with head and tail swapped.",
    MISSED_ENTITY: "A gold relation with a mention that was not predicted.",
    SPURIOUS_ENTITY: "A predicted relation with a mention that is not in the gold.",
}


def explained_classes(analysis: ErrorAnalysis) -> Table:
    """Return the false positives and false negatives of each class, with what the class means."""
    rows: list[list[Cell]] = [
        [class_name(kind), counts.fp, counts.fn, MEANINGS[kind]] for kind, counts in analysis.classes.items()
    ]
    rows.append(["total", analysis.overall.fp, analysis.overall.fn, ""])
    return Table("Error classes", ["Error", "False positives", "False negatives", "Meaning"], rows)
