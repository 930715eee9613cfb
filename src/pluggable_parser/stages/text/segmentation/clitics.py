"""Check a predicted multiword token against the clitics that the training tokens attest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

# A clitic needs this many distinct multiword tokens, and this share of the tokens with its affix.
_MIN_TOKEN_COUNT = 3
_MIN_SPLIT_RATE = 0.1


class CliticIndex:
    """Indexes the multiword tokens of training by their first and last words."""

    def __init__(self, tokens: Sequence[str], multiwords: Mapping[str, Sequence[str]]) -> None:
        self._token_lines = "\n".join(["", *tokens, ""])
        self._by_first_word = defaultdict[str, list[str]](list)
        self._by_last_word = defaultdict[str, list[str]](list)
        for token, words in multiwords.items():
            self._by_first_word[words[0]].append(f"\n{token}")
            self._by_last_word[words[-1]].append(f"{token}\n")
        self._results: dict[tuple[str, str], bool] = {}

    def is_proclitic(self, prefix: str, word: str) -> bool:
        """Return whether tokens that start with `prefix` often have `word` as their first word."""
        return self._is_clitic(f"\n{prefix}", word, self._by_first_word)

    def is_enclitic(self, suffix: str, word: str) -> bool:
        """Return whether tokens that end with `suffix` often have `word` as their last word."""
        return self._is_clitic(f"{suffix}\n", word, self._by_last_word)

    def _is_clitic(self, affix: str, word: str, tokens_by_word: Mapping[str, list[str]]) -> bool:
        # Only attested words are cached, so the cache does not grow with the input's vocabulary.
        if len(tokens := tokens_by_word.get(word, ())) < _MIN_TOKEN_COUNT:
            return False
        if (affix, word) not in self._results:
            split_count = sum(affix in token for token in tokens)
            self._results[affix, word] = split_count >= max(
                _MIN_TOKEN_COUNT, _MIN_SPLIT_RATE * self._token_lines.count(affix)
            )
        return self._results[affix, word]
