"""The parsed options of a MaltParser command. Unsupported options are rejected."""

import codecs
import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from pluggable_parser.core.files import check_output_path
from pluggable_parser.errors import UserError, format_unknown_name
from pluggable_parser.integrations.malt.option_parser import OPTIONS, read_options

FORMATS = ("conllx", "conllu", "malttab")

# Flag: (supported values, hint). Other values would request behaviour that is not implemented.
_SUPPORTED_VALUES = {
    "u": ((), "give the model's directory and name with -w and -c"),
    "t": (("singlemalt",), ""),
    "gm": (("single",), ""),
    "nv": (("one", "rootnode", "novalue"), "a missing word is always a feature"),
    "up": (("false",), "put the arcs in HEAD and DEPREL, and use `pparse parse --keep-arcs`"),
    "fp": ((), "there is no propagation"),
    "ir": (("tab",), ""),
    "ow": (("tab",), ""),
    "iro": ((), ""),
    "owo": ((), ""),
    "it": (("1",), ""),
    "ghr": ((), "there is no phrase-structure parsing"),
    "pacy": (("true",), "every output is a tree"),
    "pcon": (("none",), "every output is a tree"),
    "2pr": (("false",), ""),
}

logger = logging.getLogger(__name__)


class MaltArguments:
    """Option values by short flag. Tracks which were read, so that the rest can be reported."""

    def __init__(self, arguments: Sequence[str]) -> None:
        self._values = read_options(arguments)
        self._unused = dict.fromkeys(self._values)
        self._unused.pop("f", None)
        for flag, (supported_values, hint) in _SUPPORTED_VALUES.items():
            if flag in self._values and self._values[flag].lower() not in supported_values:
                raise self.make_unsupported_error(flag, hint)

    def consume_option(self, flag: str, default: str = "") -> str:
        """Return the value of `flag`, or `default`, and mark the option as used."""
        self._unused.pop(flag, None)
        return self._values.get(flag, default)

    def get_choice(self, flag: str, valid: Collection[str], default: str = "") -> str:
        """Return the lower-cased value of `flag`, which must be empty or in `valid`."""
        if (value := self.consume_option(flag, default).lower()) and value not in valid:
            raise UserError(f"{OPTIONS[flag]}: {format_unknown_name('value', value, valid)}")
        return value

    def get_data_format(self, flag: str) -> str:
        """Return the format that `flag` names, directly or as the path of MaltParser's XML file."""
        name = Path(self.consume_option(flag)).name.lower().removesuffix(".xml")
        if name and name not in FORMATS:
            raise self.make_unsupported_error(flag, f"the formats are {', '.join(FORMATS)}")
        return name

    def get_charset(self, flag: str, default: str = "") -> str:
        """Return the canonical codec name for `flag`, or "" if it and `default` are empty."""
        name = self.consume_option(flag, default)
        try:
            "".encode(name or "utf-8")  # unlike `lookup`, rejects non-text codecs such as `hex`
            return name and codecs.lookup(name).name
        except LookupError:
            raise UserError(f"{OPTIONS[flag]}: unknown charset {name!r}") from None

    def get_model_path(self) -> Path:
        """Return the `.pparse` path for `-w` and `-c`, so that an `.mco` file is never replaced."""
        if not (name := self.consume_option("c").removesuffix(".mco").removesuffix(".pparse")):
            raise UserError(f"the model name is missing; specify it with {OPTIONS['c']}")
        directory = self.consume_option("w")
        return Path("" if directory.lower() == "user.dir" else directory, f"{name}.pparse")

    def get_output_path(self) -> str:
        """Return the value of `-o`, which must not name a model, the input or the option file."""
        output = self.consume_option("o", "-")
        if Path(output).suffix.lower() in (".mco", ".pparse"):
            raise UserError(f"{output} is the name of a model; choose another for {OPTIONS['o']}")
        check_output_path(
            output, [self.consume_option("i", "-"), *filter(None, [self.consume_option("f")])]
        )
        return output

    def make_unsupported_error(self, flag: str, hint: str) -> UserError:
        """Return the error for an unsupported value of `flag`, with optional `hint`."""
        message = f"{OPTIONS[flag]} is not supported with the value {self._values[flag]!r}"
        return UserError(f"{message}: {hint}" if hint else message)

    def log_unused_options(self) -> None:
        """Log the options that were given but never read."""
        if self._unused:
            logger.info(
                "Not needed here: %s.", ", ".join(str(OPTIONS[flag]) for flag in self._unused)
            )
