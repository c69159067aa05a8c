"""The tables of `inspect`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from harness.tables.render import Cell, Table, percent

if TYPE_CHECKING:
    from scorer.analysis.findings import Findings
    from scorer.analysis.inspection import Inspection
    from scorer.analysis.pair_inspection import PairInspection

SIZES = ["Split", "Domain", "Documents", "Sentences", "Tokens", "Entities", "Nested", "In same type", "Depth"]


def inspection_tables(found: "Inspection") -> list[Table]:
    sizes: list[list[Cell]] = [
        [s.split, s.domain, s.documents, s.sentences, s.tokens, s.entities, s.nested, s.self_nested, s.depth]
        for s in found.sizes
    ]
    labelled = [size for size in found.sizes if size.entities]
    types = sorted({kind for size in labelled for kind in size.by_type})
    columns = [size.split if size.domain == "all" else f"{size.split} {size.domain}" for size in labelled]
    shared: list[list[Cell]] = [
        [
            pair.first,
            pair.second,
            pair.sentences,
            percent(pair.share),
            " = ".join(pair.places[0]) if pair.places else "",
        ]
        for pair in found.shared
    ]
    labellings: list[list[Cell]] = [
        [words.text, way.label, way.count, ", ".join(way.places)]
        for words in found.inconsistent
        for way in words.labellings
    ]
    tables = [
        Table("Sizes", SIZES, sizes),
        Table(
            "Types", ["Type", *columns], [[kind, *(size.by_type.get(kind, 0) for size in labelled)] for kind in types]
        ),
        *_relation_tables(found),
        Table(
            "Sentences shared between splits",
            ["Split", "With", "Sentences", "% of the second", "First example"],
            shared,
        ),
        Table(
            "Mentions unseen in training",
            ["Split", "Mentions", "Unseen", "%"],
            [[row.split, row.mentions, row.unseen, percent(row.share)] for row in found.unseen],
        ),
        Table(
            f"Words labelled in different ways ({len(found.inconsistent)} of {found.inconsistent_count:,} cases)",
            ["Words", "Label", "Times", "Place"],
            labellings,
        ),
        _findings("Ill-formed tags", found.ill_formed),
        _findings("Spans that the task's form cannot hold", found.unholdable),
        _findings("Spans with white space at an edge", found.padded),
        _findings("Faulty mentions, which are scored as written but not learnt", found.faulty),
        Table(
            "Discontinuous entities, which the models cannot find",
            ["Split", "Entities", "Discontinuous", "%"],
            [[row.split, row.entities, row.discontinuous, percent(row.share)] for row in found.unreachable],
        ),
    ]
    return [table for table in tables if table.rows]


def _relation_tables(found: "Inspection") -> list[Table]:
    header = ["Split", "Relations", "Pairs", "With several labels", "Across sentences", "Nested", "Faulty", "Unlisted"]
    sizes: list[list[Cell]] = [
        [s.split, s.relations, s.pairs, s.several_labels, s.across_sentences, s.nested, s.faulty, s.unlisted]
        for s in found.relations
    ]
    tables = [
        Table("Relations", header, sizes),
        _label_table("Relation labels", {size.split: size.by_label for size in found.relations}),
    ]
    if found.candidates:
        rows: list[list[Cell]] = [
            [row.split, row.pairs, row.relations, row.kept, percent(row.recall)] for row in found.candidates.splits
        ]
        header = ["Split", "Candidates", "Relations", "Among the candidates", "Recall"]
        tables.append(Table(f"Candidate pairs: {found.candidates.rule}", header, rows))
    return tables


def _label_table(title: str, by_split: Mapping[str, Mapping[str, int]]) -> Table:
    labelled = {split: counts for split, counts in by_split.items() if counts}
    labels = sorted({label for counts in labelled.values() for label in counts})
    rows: list[list[Cell]] = [[label, *(counts.get(label, 0) for counts in labelled.values())] for label in labels]
    return Table(title, ["Label", *labelled], rows)


def pair_tables(found: "PairInspection") -> list[Table]:
    cases: list[list[Cell]] = [
        [split, case, findings.count, *(findings.first or [("", "")])[0]]
        for split, by_case in found.findings.items()
        for case, findings in by_case.items()
    ]
    tables = [
        Table(
            "Sizes",
            ["Split", "Sentences", "Pairs", "Negative", "With types", "With offsets"],
            [[s.split, s.sentences, s.pairs, s.negative, s.typed, s.with_offsets] for s in found.sizes],
        ),
        _label_table("Labels", {size.split: size.by_label for size in found.sizes}),
        Table(
            "Shared between splits",
            ["Split", "With", "Sentences", "Pairs"],
            [[row.first, row.second, row.sentences, row.pairs] for row in found.shared],
        ),
        Table("Pairs to look at", ["Split", "Case", "Pairs", "First at", "Mentions"], cases),
    ]
    return [table for table in tables if table.rows]


def _findings(title: str, by_split: dict[str, "Findings"]) -> Table:
    rows: list[list[Cell]] = [
        [split, found.count, *first] for split, found in by_split.items() for first in found.first
    ]
    return Table(title, ["Split", "Total", "Place", "Example"], rows)
