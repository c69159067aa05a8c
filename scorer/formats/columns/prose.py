"""Telling raw text, with a sentence on each line, from a file that has a token and its features on each line."""

import re
from collections.abc import Sequence

from scorer.formats import bio
from scorer.formats.columns.survey import TAGS, Survey

SENTENCE_END = re.compile(r"[^\W\d_].*[.!?؟।。！？][\"'”’»)」]*\Z")
WORD = re.compile(r"\W*[^\W\d_]+(?:[^\w=|:]+[^\W\d_]+)*\W*")
# A column of features, such as parts of speech, has no more distinct values than this.
FEATURE_VALUES = 60


def looks_like_prose(survey: Survey) -> bool:
    """Return whether the surveyed lines are running text."""
    sample, width = survey.sample, survey.width
    if not sample or any(column.share(bio.TAG.fullmatch) >= 0.5 for column in survey.columns[1:3]):
        return False
    if survey.rows.separator != " ":
        return any(_most([cell.count(" ") > 1 for cell in survey.opening(at)], sample) for at in range(width))
    if _most([bool(TAGS.fullmatch(cells[-1])) for cells in sample], sample) and width > 1:
        return False
    if _most([_ends_like_a_sentence(cells) for cells in sample], sample):
        return True
    usual_share = survey.widths[width] / survey.widths.total()
    if width == 1:
        return usual_share < 0.9 and (usual_share <= 0.5 or max(survey.widths) > 3)
    is_regular = usual_share >= 0.9 and len(sample) > 1
    return not is_regular or not _has_signs_of_columns(survey) or _rows_are_sentences(survey)


def _most(answers: Sequence[bool], rows: Sequence[object]) -> bool:
    return 2 * sum(answers) > len(rows)


def _ends_like_a_sentence(cells: Sequence[str]) -> bool:
    """An abbreviation is too short to count, but a sentence in a script without spaces does."""
    line = " ".join(cells)
    return len(line) > 5 and bool(SENTENCE_END.search(line[-30:]))


def _has_signs_of_columns(survey: Survey) -> bool:
    """The signs are a column of placeholders, codes, tags or numbers, and blank lines between runs of rows."""
    for column in survey.columns[1 : survey.width]:
        if column.is_blank or column.share(_is_code) > 0.6 or column.share(str.isdecimal) == 1:
            return True
        if "O" in column or "0" in column:
            return True
    return survey.counts_rows(0) or 1 < survey.blocks < len(survey.sample) / 3


def _rows_are_sentences(survey: Survey) -> bool:
    """Sentences of equal length can show signs of columns by chance. But a token's row has only one word in it."""
    columns = survey.columns[: survey.width]
    if any(column.is_blank or column.share(bio.TAG.fullmatch) >= 0.3 for column in columns[1:]):
        return False
    words = _word_columns(survey)
    if len(words) < 2:
        return False
    if survey.blocks == 1:  # a file of tokens would have blank lines between its sentences
        return True
    first = survey.opening(words[0])
    if len(set(first)) > 1 and sum(word[0].isupper() for word in first) >= 0.9 * len(first):
        return True
    most_features = min(FEATURE_VALUES, 0.75 * len(survey.sample))
    return len(survey.sample) > 20 and sum(len(set(survey.opening(at))) > most_features for at in words) > 2


def _word_columns(survey: Survey) -> list[int]:
    """Return the columns that hold mostly words, less those that repeat an earlier one as a lemma does."""
    found: list[int] = []
    for at in range(survey.width):
        cells = survey.opening(at)
        is_words = _most([bool(WORD.fullmatch(cell[:100])) and not _is_code(cell) for cell in cells], cells)
        if is_words and not any(_start_alike(cells, survey.opening(earlier)) for earlier in found):
            found.append(at)
    return found


def _start_alike(cells: Sequence[str], others: Sequence[str]) -> bool:
    return _most([one[:1].casefold() == other[:1].casefold() for one, other in zip(cells, others, strict=False)], cells)


def _is_code(cell: str) -> bool:
    return cell.isascii() and cell.isupper()
