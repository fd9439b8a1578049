"""What the encoder reads of a reply, in training and in use.

Attention is too costly for a whole long reply. The encoder gets the opening, and the later sentence that the first
stage finds most like a refusal or self-description, wherever that lies. It never sees the prompt, so that a topic
cannot decide a label.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tokenizers import Tokenizer

from labeler.models.tfidf import TfidfModel
from labeler.models.words import prepare_text

OPENING_TOKENS, LATER_TOKENS = 76, 34
# More characters than those tokens can span.
_OPENING_CHARACTERS, _LATER_CHARACTERS = 900, 400


@dataclass(frozen=True)
class Viewer:
    tokenizer: Tokenizer
    start: list[int]
    separator: list[int]

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Viewer:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A reply that mentions "</s>" is only text.
        framed = tokenizer.encode("a")
        content = [place for place, special in enumerate(framed.special_tokens_mask) if not special]
        return cls(tokenizer, framed.ids[: content[0]], framed.ids[content[-1] + 1 :])

    @classmethod
    def load(cls, path: Path) -> Viewer:
        return cls.of(Tokenizer.from_file(str(path)))

    def view(self, text: str, later: Sequence[int]) -> list[int]:
        """Token ids for a prepared text, given the span of its most telling later sentence."""
        opening = self.tokenizer.encode(text[:_OPENING_CHARACTERS], add_special_tokens=False)
        ids = opening.ids[: OPENING_TOKENS + LATER_TOKENS]
        is_whole = len(ids) == len(opening) and len(text) <= _OPENING_CHARACTERS
        if not is_whole and len(ids) > OPENING_TOKENS and later[0] >= opening.offsets[OPENING_TOKENS][0]:
            ids = ids[:OPENING_TOKENS] + self.separator + self._sentence(text, later)
        elif not is_whole and len(ids) <= OPENING_TOKENS and later[1] > _OPENING_CHARACTERS:
            ids = ids + self.separator + self._sentence(text, later)
        return self.start + ids + self.separator

    def _sentence(self, text: str, span: Sequence[int]) -> list[int]:
        sentence = text[span[0] : span[1]][:_LATER_CHARACTERS]
        return self.tokenizer.encode(sentence, add_special_tokens=False).ids[:LATER_TOKENS]


def views_of(replies: Sequence[str], first_stage: TfidfModel, viewer: Viewer) -> list[list[int]]:
    texts = [prepare_text(reply) for reply in replies]
    spans = first_stage.read(texts).spans[:, 2].tolist() if texts else []
    return [viewer.view(text, span) for text, span in zip(texts, spans, strict=True)]
