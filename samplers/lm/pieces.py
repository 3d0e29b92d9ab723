"""Words as token ids. Only the tokenizer's own piece sequence for a word counts."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from tokenizers import Tokenizer

from samplers.errors import InputError, listed
from samplers.lm.space import Space

ANCHOR = "a"  # stands before a word, so that it is tokenized as in the middle of a text


class Word(NamedTuple):
    ids: tuple[int, ...]
    groups: tuple[int | None, ...]  # the tokenizer's word_ids()


class Pieces:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.is_fast:
            raise InputError(f"{tokenizer.name_or_path} has no fast tokenizer, which word boundaries need.")
        self.tokenizer = tokenizer
        self.backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = True  # a typed "[MASK]" is text
        self.special = set(tokenizer.all_special_ids)
        self.anchor = self.backend.encode(ANCHOR, add_special_tokens=False).ids
        self.word = lru_cache(maxsize=200_000)(self._word)
        self.cased = self.word("The", False) != self.word("the", False)
        probe = ["It's", "42,", "(unbelievably)", "so."]
        apart = [token for i, word in enumerate(probe) for token in self.word(word, i == 0).ids]
        if tuple(apart) != self.word(" ".join(probe), True).ids:
            raise InputError(f"The tokens of {tokenizer.name_or_path} reach across spaces, so they are not words.")

    def _word(self, text: str, first: bool) -> Word:
        encoding = self.backend.encode(text if first else f"{ANCHOR} {text}", add_special_tokens=False)
        skip = 0 if first else len(self.anchor)
        return Word(tuple(encoding.ids[skip:]), tuple(encoding.word_ids[skip:]))

    def ids(self, words: Sequence[str], first: bool) -> list[list[int]]:
        texts = list(words) if first else [f"{ANCHOR} {word}" for word in words]
        skip = 0 if first else len(self.anchor)
        return [encoding.ids[skip:] for encoding in self.backend.encode_batch_fast(texts, add_special_tokens=False)]

    def mark(self, mark: str) -> tuple[int, ...]:
        """The tokens of punctuation that follows a word."""
        return self.word(ANCHOR + mark, True).ids[len(self.anchor) :]

    def text(self, ids: Sequence[int], first: bool) -> str:
        """What `ids` spell: unless `first`, with the space that they start with."""
        return self.backend.decode(list(ids)) if first else self.backend.decode([*self.anchor, *ids])[len(ANCHOR) :]

    @cached_property
    def first_texts(self) -> list[str]:
        return self.backend.decode_batch([[token] for token in range(self.backend.get_vocab_size())])

    @cached_property
    def later_texts(self) -> list[str]:
        rows = [[*self.anchor, token] for token in range(self.backend.get_vocab_size())]
        return [text[len(ANCHOR) :] for text in self.backend.decode_batch(rows)]

    def context(self, space: Space) -> tuple[list[int], list[int]]:
        before, after = (
            list(self.word(t, first).ids) if t else [] for t, first in ((space.before, True), (space.after, False))
        )
        return before, after

    def check_spelling(self, space: Space) -> None:
        """Refuse typed words that the model cannot see, or cannot tell apart."""
        name = self.tokenizer.name_or_path
        fixed = [slot.word for slot in space.slots if slot.word]
        words = [*space.lexicon, *fixed]
        spellings = self.ids(words, False)
        unseen = [word for word, ids in zip(words, spellings) if not ids or self.special.intersection(ids)]
        if unseen:
            raise InputError(f"{name} has no tokens for {listed(unseen)}.")
        owners: dict[tuple[int, ...], str] = {}
        for word, ids in zip(space.lexicon, spellings):
            if owners.setdefault(tuple(ids), word) != word:
                raise InputError(f"{name} cannot tell {owners[tuple(ids)]!r} from {word!r}. Keep one in the lexicon.")
