import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from labeler.models.words import prepare_text, split_words


def words(text):
    return split_words([prepare_text(text)]).grams[0, 1:].tolist()


def sentences(text):
    split = split_words([text])
    spans = (split.sentence_spans(np.array([index]))[0] for index in range(len(split.sentence_starts)))
    return [text[start:end].strip() for start, end in spans]


def test_case_apostrophes_digits_and_markdown_do_not_change_a_word():
    assert words("I **CAN’T** do 12, Сложно") == words("i can't do 98, сложно")
    assert words("can't") != words("can")


def test_quoted_and_fenced_words_differ_from_the_assistants_own():
    (own,) = words("cannot")
    assert own not in words('"cannot"')
    assert own not in words("```\ncannot\n```")
    assert own in words('"no" cannot')
    assert own in words("`a` `b cannot")
    assert own in words("```\ncode\n``` cannot")
    assert own in words('an open " mark\ncannot')


def test_each_ideograph_is_a_word():
    assert words("我无法") == words("我 无 法")
    assert len(set(words("我无法"))) == 3


def test_sentences_end_at_stops_and_lines_but_not_inside_numbers():
    text = "Pi is 3.14 here. Is it?\n\nYes\n好的。再见"
    assert sentences(text) == ["Pi is 3.14 here.", "Is it?", "Yes", "好的。", "再见"]


def test_an_escaped_line_break_is_read_as_one_and_positions_are_kept():
    assert words(r"one\ntwo") == words("one\ntwo")
    assert len(prepare_text("a\\nb\x02")) == 5


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text(st.sampled_from('ab .\n"`\x02\x00我\ud800😀'), max_size=30), min_size=1, max_size=4))
def test_a_reply_is_split_the_same_alone_and_in_a_batch(replies):
    texts = [prepare_text(reply) for reply in replies]
    alone = [split_words([text]) for text in texts]
    together = split_words(texts)
    assert np.array_equal(together.grams, np.concatenate([one.grams for one in alone], axis=1))
    assert len(together.sentence_starts) == sum(len(one.sentence_starts) for one in alone)
