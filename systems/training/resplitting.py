"""Other ways to cut a word into sub-words. An unseen name comes in small pieces, so seen ones should at times too."""

import random
from typing import Any

SPACE_MARKS = ("\N{LOWER ONE EIGHTH BLOCK}", "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}")  # SentencePiece's and GPT-2's


class Resplitter:
    """With the probability `share`, this cuts a sub-word into two of the vocabulary that spell it."""

    def __init__(self, tokenizer: Any, share: float) -> None:
        self.tokenizer = tokenizer
        self.share = share
        self.continuation: str = getattr(tokenizer.backend_tokenizer.model, "continuing_subword_prefix", None) or ""
        self.known_halves: dict[int, list[list[int]]] = {piece: [] for piece in tokenizer.all_special_ids}

    def __call__(self, rng: random.Random, word: list[int]) -> list[int]:
        pieces = []
        for piece in word:
            if rng.random() < self.share and (halves := self.halves(piece)):
                pieces += rng.choice(halves)
            else:
                pieces.append(piece)
        return pieces

    def halves(self, piece: int) -> list[list[int]]:
        """Return each pair of sub-words that together spell this one."""
        if piece not in self.known_halves:
            text = self.tokenizer.convert_ids_to_tokens(piece)
            mark = next((mark for mark in (*SPACE_MARKS, self.continuation) if text.startswith(mark)), "")
            pairs = ((text[:at], self.continuation + text[at:]) for at in range(len(mark) + 1, len(text)))
            ids = (list(map(self.tokenizer.backend_tokenizer.token_to_id, pair)) for pair in pairs)
            self.known_halves[piece] = [pair for pair in ids if None not in pair]
        return self.known_halves[piece]
