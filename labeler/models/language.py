"""Which language a reply is in, and whether a model can read it."""

from __future__ import annotations

from collections.abc import Collection

import pycld2

_SAMPLE = 200
# Common English words that are hardly words in any other language.
_ENGLISH_WORDS = (
    "the and you your that with this from which would have are here here's there what when where they their them "
    "about should could some these those please it's i'm don't can't cannot its into how been were because "
    "following using first between through such each while more other"
)
_ENGLISH = frozenset(form for word in _ENGLISH_WORDS.split() for form in (word, word.capitalize()))
# Below these shares of known words, a text too short to identify is suspect, and any text is unreadable.
_SUSPECT, _UNKNOWN = 0.75, 0.25


def detect_language(text: str, *, guess: bool = False) -> str | None:
    """The ISO 639-1 code of the text's opening, or None where it is too short to tell, unless `guess`."""
    sample = text[:_SAMPLE]
    if sample.isascii() and len(_ENGLISH.intersection(sample.split(" "))) >= 2:
        return "en"  # Most replies stop here, at a tenth of the detector's cost.
    try:
        code = pycld2.detect(sample, isPlainText=True, bestEffort=guess)[2][0][1]
    except (pycld2.error, ValueError):  # It takes no control characters.
        printable = "".join(character if character.isprintable() else " " for character in sample)
        return None if printable == sample else detect_language(printable, guess=guess)
    return None if code == "un" else code.removesuffix("-Hant")


def is_readable(text: str, known_share: float, languages: Collection[str]) -> bool:
    """Whether a model trained on `languages` can be trusted, given the share of the text's words that it knows."""
    language = detect_language(text)
    if language is not None:
        return language in languages
    if known_share >= _SUSPECT or not any(character.isalpha() for character in text[:_SAMPLE]):
        return True
    language = detect_language(text, guess=True)
    return known_share >= _UNKNOWN if language is None else language in languages
