"""Untokenised text: a line is a sentence, and punctuation is split off as in Wojood."""

from collections.abc import Iterator

from msgspec.structs import replace

from scorer.corpus import Layout, Sentence
from scorer.formats import limits
from scorer.formats.answers import Answers
from scorer.formats.characters import tokenised
from scorer.formats.file import File
from scorer.problem import Problem


def tokenise(text: str) -> Sentence:
    tokens, offsets = tokenised(text)
    return Sentence(tokens, text=text, offsets=offsets)


class RawText(File):
    family = "text"

    def sentences(self) -> Iterator[Sentence]:
        source = self.source
        for number, line in enumerate(source.lines(self.options.encoding), 1):
            sentence = (self.options.splitting or tokenise)(line)
            if len(sentence.tokens) > limits.SENTENCE_TOKENS:
                raise limits.too_long(source.name, number)
            if sentence.tokens:
                yield replace(sentence, domain=source.domain, path=source.name, lines=(number,) * len(sentence.tokens))
        self.layout = Layout("jsonl", newline=source.newline, family="text", reading="raw text, a sentence a line")

    def filled(self, answers: Answers) -> Iterator[bytes]:
        raise Problem(self.source.name, None, "is raw text, which has no place for tags. Write it `to='jsonl'`.")
