"""Compile Grew's two kinds of regular expression with Python's `re`."""

import re
import warnings
from unicodedata import normalize

from pluggable_parser.errors import UserError

_STR_TOKEN = re.compile(r"\[\^?\]?[^\]]*\]|\\.|.", re.DOTALL)
_STR_OPERATORS = {r"\(": "(", r"\)": ")", r"\|": "|", r"\b": r"\b"}
_STR_OPERATORS |= {token: token for token in [*".*+?^$[", *(rf"\{n}" for n in range(1, 10))]}
# Str reads these as literal characters, which their author is unlikely to intend.
_PERL_SYNTAX = re.compile(r"\||\(.*\)|\{\d+,?\d*\}|\\[dDsSwW]")


def compile_perl_regex(literal: str) -> re.Pattern[str]:
    """Compile `literal`, which has the form `/.../` or `/.../i`."""
    source, _, flag = literal[1:].rpartition("/")
    return _compile_regex(source, literal, re.IGNORECASE if flag else re.NOFLAG)


def compile_str_regex(source: str) -> re.Pattern[str]:
    """Compile the content of `re"..."`, which has the syntax of OCaml's Str module."""
    literal, tokens = f're"{source}"', _STR_TOKEN.findall(source)
    unescaped = (token if len(token) == 1 or token[1:].isalpha() else "_" for token in tokens)
    if ambiguous := _PERL_SYNTAX.search("".join(unescaped)):
        raise UserError(
            f'{literal}: in Grew\'s re"..." syntax, {ambiguous[0]} is literal text. For the usual '
            f"meaning, write /{source}/; for a literal character, use brackets, as in [|]"
        )
    return _compile_regex("".join(map(_translate_str_token, tokens)), literal, re.NOFLAG)


def _translate_str_token(token: str) -> str:
    if token.startswith("[") and len(token) > 1:  # a backslash is literal in a character set
        return "[" + re.sub(r"[\\\[&~|]", r"\\\g<0>", token[1:])
    return _STR_OPERATORS.get(token) or re.escape(token[-1])


def _compile_regex(source: str, literal: str, flags: re.RegexFlag) -> re.Pattern[str]:
    try:
        # `re` only warns about a POSIX class such as [[:alpha:]], and then misreads it.
        with warnings.catch_warnings(action="error", category=FutureWarning):
            return re.compile(normalize("NFC", source), flags)
    except (re.PatternError, FutureWarning, OverflowError, RecursionError) as error:
        raise UserError(f"{literal:.80} is not a valid regular expression: {error}") from None
