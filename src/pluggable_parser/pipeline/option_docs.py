"""Insert the help texts of an options dataclass into a docstring."""

import dataclasses
import textwrap
from collections.abc import Callable
from typing import Any


def document_options[Documented](options_class: Any) -> Callable[[Documented], Documented]:
    """Return a decorator that replaces `{options}` with a list of the fields of `options_class`."""

    def insert_options(documented: Documented) -> Documented:
        items = "\n".join(map(_format_option, dataclasses.fields(options_class)))
        documented.__doc__ = (documented.__doc__ or "").replace("{options}", items)
        return documented

    return insert_options


def _format_option(field: dataclasses.Field[Any]) -> str:
    """Return the reST list item for `field`."""
    item = f"- `{field.name}={field.default!r}`: {field.metadata['help']}"
    if choices := field.metadata["choices"]:
        item += f" One of: {', '.join(choices)}."
    return textwrap.fill(
        item, 92, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )
