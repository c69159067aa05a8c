import pytest
from hypothesis import given
from hypothesis import strategies as st

from scorer import Sentence, read
from scorer.formats.raw_text import tokenise
from scorer.formats.splitting import JOINTS, PARTS, WHOLE, Splitting


def learnt(*lines):
    return Splitting.of(Sentence(tuple(line.split())) for line in lines)


@pytest.mark.parametrize(
    ("train", "text", "tokens"),
    [
        ("the U.K. grew 1.25 percent .", "The U.S. paid 3.5.", "The U.S. paid 3.5 ."),
        ("the U . K . grew 1 . 25 percent .", "The U.S. paid 3.5.", "The U . S . paid 3 . 5 ."),
        ("it is n't Ann 's", "O'Neil doesn't see Bo's", "O'Neil does n't see Bo 's"),
        ("it isn't Ann's", "Bo doesn't", "Bo doesn't"),
        ("it isn ' t", "Bo doesn't", "Bo doesn ' t"),
        ("l' eau d' ici", "l'Europe aujourd'hui", "l' Europe aujourd'hui"),
        ("see http://a.b/c @ann #top", "(https://x.org/a?b=1), @bo #win!", "( https://x.org/a?b=1 ) , @bo #win !"),
        ("see http : / / a . b", "http://x.org", "http : / / x . org"),
        ("Mr. Lee is well-known . Lee .", "Mr. Ray, ex-boss of Lee.", "Mr. Ray , ex-boss of Lee ."),
        ("北 京 大 学", "我在北京。", "我 在 北 京 。"),
        ("北京 大学 在 北京市", "我在北京市大学。", "我 在 北京市 大学 。"),
        ("زار نابلس", "زار القدس، 3.5", "زار القدس ، 3 . 5"),
    ],
)
def test_text_is_cut_as_the_training_data_is(train, text, tokens):
    assert learnt(train)(text).tokens == tuple(tokens.split())


@given(st.text("aB3 .,'-/:@#北京ش\u200fَwhtps", max_size=30), st.sets(st.sampled_from([*WHOLE, *JOINTS, *PARTS])))
def test_tokens_are_the_text_at_their_offsets_and_hold_every_visible_character(text, habits):
    sentence = Splitting((*habits, "characters"), frozenset({"北京", "a."}))(text)
    assert sentence.tokens == tuple(text[start:end] for start, end in sentence.offsets)
    assert [c for c in "".join(sentence.tokens) if c not in "\u200fَ "] == [c for c in text if c not in "\u200fَ "]
    assert Splitting(("characters",))(text).tokens == tokenise(text).tokens


@pytest.mark.parametrize(
    ("train", "other", "least"),
    [("wojood-sample/train.txt", "wojood-sample/test.txt", 0.99), ("danplus/train.tsv", "danplus/dev/news.tsv", 0.97)],
)
def test_the_marked_tokens_of_unseen_text_from_a_real_corpus_are_left_whole(public, train, other, least):
    splitting = Splitting.of(read(public / train))
    marked = [token for sentence in read(public / other) for token in sentence.tokens if not token.isalnum()]
    assert sum(splitting(token).tokens == (token,) for token in marked) > least * len(marked)
