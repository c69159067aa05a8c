"""The model of `packed`: one pass over a text, with four levitated markers for every two mentions in question."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from scorer import Problem
from scorer.relations.pair import Pair
from systems.relations.classifier import Classifier
from systems.relations.levitation import levitated_states
from systems.relations.packing import MARKERS, Link, PackedRow, packed_rows
from systems.runtime.hardware import sent

# How two mentions lie: on the same sub-words, one inside the other, crossing, or apart by a distance of 0 to 7 bits.
SAME, NESTED, CROSSING, APART = range(4)
PLACINGS = APART + 8
# The size at which the markers' own vectors start, which is that of BERT's untrained embeddings.
SPREAD = 0.02


def placing(link: Link) -> int:
    earlier, later = link
    if (earlier.first, earlier.last) == (later.first, later.last):
        return SAME
    if later.last <= earlier.last:
        return NESTED
    if later.first <= earlier.last:
        return CROSSING
    return min(APART + (later.first - earlier.last - 1).bit_length(), PLACINGS - 1)


class PackedHead(nn.Module):
    """The vectors that make markers of sub-words, and the classifier of a pair's markers.

    A link's `traits` are three numbers: its two mentions' types, where 0 is an unknown type, and its placing.
    """

    def __init__(self, embedding_width: int, width: int, labels: int, types: int, dropout: float) -> None:
        super().__init__()
        self.kinds = types + 1
        traits = 2 * self.kinds + PLACINGS
        self.marker_vectors = nn.Embedding(traits, MARKERS * embedding_width)
        self.trait_vectors = nn.Embedding(2 * traits, width)  # for a pair that runs forward, then for a backward one
        for table in (self.marker_vectors, self.trait_vectors):
            nn.init.normal_(table.weight, std=SPREAD)
        self.hidden = nn.Sequential(nn.Dropout(dropout), nn.Linear((MARKERS + 1) * width, width))
        self.output = nn.Sequential(nn.GELU(), nn.Dropout(dropout), nn.Linear(width, labels))

    def marker_offsets(self, traits: Tensor) -> Tensor:
        """Map traits (links, 3) to what is added to each marker's sub-word, as (links * markers, embedding width)."""
        return self.marker_vectors(self._table_rows(traits)).sum(1).view(MARKERS * len(traits), -1)

    def forward(self, markers: Tensor, between: Tensor, traits: Tensor, backward: Tensor) -> Tensor:
        """Return the logits (pairs, labels).

        Each pair has its link's `markers` (pairs, 4, width) in reading order, the mean state of the text `between`
        its mentions (pairs, width), its link's `traits` (pairs, 3), and whether it runs `backward` (pairs,).
        """
        subject_first = torch.where(backward.view(-1, 1, 1), markers.roll(MARKERS // 2, 1), markers)
        table_rows = self._table_rows(traits) + backward.unsqueeze(1) * self.marker_vectors.num_embeddings
        hidden = self.hidden(torch.cat([subject_first.flatten(1), between], 1))
        return self.output(hidden + self.trait_vectors(table_rows).sum(1))

    def _table_rows(self, traits: Tensor) -> Tensor:
        return traits + self.kinds * torch.arange(3, device=traits.device)


class PackedClassifier(Classifier[PackedRow]):
    def rows(self, pairs: Sequence[Pair]) -> list[PackedRow]:
        return packed_rows(pairs, self.encoder.split, self.manifest.relations.subject_first)

    def row_logits(self, rows: Sequence[PackedRow]) -> Tensor:
        if self.encoder.faster_states:
            raise Problem(None, None, "packed cannot predict in int8. Use `precision='bf16'` or float32.")
        device = self.encoder.device
        types = {name: number for number, name in enumerate(self.manifest.relations.mention_types, 1)}
        links = [link for row in rows for link in row.links]
        traits = torch.tensor([[*(types.get(anchor.type, 0) for anchor in link), placing(link)] for link in links])
        traits = sent(traits, device)
        states, marker_places = self._states(rows, traits)
        markers = states.flatten(0, 1).index_select(0, marker_places).unflatten(0, (-1, MARKERS))
        between = _between(states, rows)

        link_numbers, links_before = [], 0
        for row in rows:
            link_numbers += [links_before + question.link for question in row.questions]
            links_before += len(row.links)
        asked = sent(torch.tensor(link_numbers), device)
        backward = sent(torch.tensor([question.backward for row in rows for question in row.questions]), device)
        return self.head(*(part.index_select(0, asked) for part in (markers, between, traits)), backward)

    def _states(self, rows: Sequence[PackedRow], traits: Tensor) -> tuple[Tensor, Tensor]:
        """Return the states (rows, inputs, width), and the markers' places in them, counted through all the rows.

        A marker starts as a copy of the sub-word whose position it shares. It attends to the text and to the four
        markers of its own link, so no pair's answer depends on another pair.
        """
        longest = max(row.size for row in rows)
        ids = torch.full((len(rows), longest), self.encoder.tokenizer.pad_token_id or 0)
        positions = torch.zeros_like(ids)
        groups = torch.full_like(ids, -1)  # 0 for the text, a link's number from 1 for its markers, -1 for padding
        for at, row in enumerate(rows):
            anchors = [position for link in row.links for anchor in link for position in (anchor.first, anchor.last)]
            ids[at, : row.size] = torch.tensor(row.ids + [row.ids[position] for position in anchors])
            positions[at, : row.size] = torch.tensor([*range(len(row.ids)), *anchors])
            groups[at, : len(row.ids)] = 0
            groups[at, len(row.ids) : row.size] = 1 + torch.arange(len(anchors)) // MARKERS
        marker_places = (groups.flatten() > 0).nonzero().squeeze(1)
        ids, positions, groups, marker_places = (
            sent(part, self.encoder.device) for part in (ids, positions, groups, marker_places)
        )
        allowed = (groups.unsqueeze(1) == 0) | (groups.unsqueeze(1) == groups.unsqueeze(2))
        embedded = self.encoder.model.get_input_embeddings()(ids)
        embedded = (
            embedded.flatten(0, 1).index_add(0, marker_places, self.head.marker_offsets(traits)).view_as(embedded)
        )
        return levitated_states(self.encoder, embedded, positions, allowed), marker_places


def _between(states: Tensor, rows: Sequence[PackedRow]) -> Tensor:
    """Return the mean state between each link's mentions (links, width), or zeros if nothing lies between them."""
    most = max(len(row.links) for row in rows)
    weights = torch.zeros(len(rows), most, states.size(1))
    for at, row in enumerate(rows):
        for number, (earlier, later) in enumerate(row.links):
            if later.first > earlier.last + 1:
                weights[at, number, earlier.last + 1 : later.first] = 1 / (later.first - earlier.last - 1)
    real = torch.tensor([at * most + number for at, row in enumerate(rows) for number in range(len(row.links))])
    return (sent(weights, states.device) @ states).flatten(0, 1).index_select(0, sent(real, states.device))
