"""SemEval-2010's own text: an id and a sentence with `<e1>` and `<e2>`, then perhaps a label and a comment."""

import re
from collections.abc import Iterator, Sequence

from scorer.corpus import Layout
from scorer.formats import limits
from scorer.formats.options import Options
from scorer.formats.sources import Source
from scorer.problem import Problem, quoted
from scorer.relations.files import PairFile
from scorer.relations.pair import Mention, Pair

SENTENCE = re.compile(r"\s*(\w+)[\t ]+(.*</?e[12]>.*?)\s*")
OPENING = re.compile(r'\s*\d+[\t ]+"?[^\t]*<e[12]>[^\t]*')
MARK = re.compile(r"</?e[12]>")
SHAPE = '1<tab>"The <e1>leak</e1> came from a <e2>valve</e2>."'


def is_semeval(opening: Sequence[str]) -> bool:
    first = next((line for line in opening if line.strip()), "")
    return bool(OPENING.fullmatch(first[: limits.LABEL_LINE].rstrip()))


class SemEvalFile(PairFile):
    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self.layout = Layout("jsonl", family=self.family, reading="SemEval's sentences, with <e1> and <e2>")

    def pairs(self) -> Iterator[Pair]:
        pair = None
        for number, line in enumerate(self.source.lines(self.options.encoding), 1):
            if not line.strip() or line.lstrip().startswith("Comment"):
                continue
            if MARK.search(line) and (found := SENTENCE.fullmatch(line)):
                if pair:
                    yield pair
                pair = self._pair(found[1], found[2], number)
            elif pair and not pair.is_answered and len(line.split()) == 1:
                pair = pair.with_label(line.strip())
            else:
                message = f"{quoted(line)} is neither a sentence like {SHAPE}, nor its one label, nor a comment."
                raise Problem(self.source.name, number, f"{message} Correct it.")
        if pair:
            yield pair

    def _pair(self, name: str, marked: str, line: int) -> Pair:
        if marked.startswith('"') and marked.endswith('"'):
            marked = marked[1:-1]
        text, marks = MARK.sub("", marked), list(MARK.finditer(marked))
        places, removed = {}, 0
        for mark in marks:
            places[mark[0]] = mark.start() - removed
            removed += len(mark[0])
        mentions = []
        for tag in ("e1", "e2"):
            start, end = places.get(f"<{tag}>", len(text)), places.get(f"</{tag}>", 0)
            if len(marks) > len(places) or not text[start:end].strip():
                message = f"needs one mention between <{tag}> and </{tag}>. Write it like {SHAPE}."
                raise Problem(self.source.name, line, message)
            mentions.append(Mention(text[start:end].strip(), start, end))
        tokens = tuple(text.split())
        if len(tokens) > limits.SENTENCE_TOKENS:
            raise limits.too_long(self.source.name, line)
        return Pair(tokens, text=text, lines=(line,), triple_id=name, subject=mentions[0], object=mentions[1])
