"""Parse templates, such as `s0.head.tag + b0.form + distance(s0, b0)`, into tuples of atoms."""

import enum
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from pluggable_parser.errors import SpecError, format_unknown_name
from pluggable_parser.features.attributes import FEATURE_COLUMNS, Attribute
from pluggable_parser.transitions.system import Area
from pluggable_parser.treebank.corpus import EXTRA_COLUMNS

MAX_NUMBER = 999  # the limit for indices, affix lengths and bin bounds
MAX_TEMPLATE_LENGTH = 500


class AddressStep(enum.IntEnum):
    """A link from one word to another. The values continue those of `Area`."""

    HEAD = len(Area) + 1
    LDEP = enum.auto()
    RDEP = enum.auto()
    LSIB = enum.auto()
    RSIB = enum.auto()
    PREV = enum.auto()
    NEXT = enum.auto()
    ANC = enum.auto()
    PANC = enum.auto()
    LDESC = enum.auto()
    RDESC = enum.auto()
    PLDESC = enum.auto()
    PRDESC = enum.auto()


class AtomKind(enum.IntEnum):
    """The value that an atom reads. Kinds from `DISTANCE` on take two words."""

    ATTRIBUTE = enum.auto()
    DEPREL = enum.auto()
    EXISTS = enum.auto()
    VALENCY = enum.auto()
    LVALENCY = enum.auto()
    RVALENCY = enum.auto()
    PHEAD_SIDE = enum.auto()
    DISTANCE = enum.auto()
    OFFSET = enum.auto()
    ARC = enum.auto()
    PHEAD_ARC = enum.auto()
    BETWEEN = enum.auto()
    RANK = enum.auto()


_STEPS = {step.name.lower(): (step,) for step in AddressStep} | {
    "ldep2": (AddressStep.LDEP, AddressStep.RSIB),
    "rdep2": (AddressStep.RDEP, AddressStep.LSIB),
}
_UNARY_KINDS = {
    kind.name.lower(): kind for kind in AtomKind if AtomKind.DEPREL <= kind < AtomKind.DISTANCE
}
_BINARY_KINDS = {kind.name.lower(): kind for kind in AtomKind if kind >= AtomKind.DISTANCE}
_DEFAULT_BINS = {
    **dict.fromkeys([AtomKind.VALENCY, AtomKind.LVALENCY, AtomKind.RVALENCY], (0, 1, 2, 3, 4)),
    **dict.fromkeys([AtomKind.DISTANCE, AtomKind.OFFSET], (0, 1, 2, 3, 4, 5, 7, 10, 15)),
    AtomKind.RANK: (0, 1, 2, 3),
}
_PHEAD = Attribute("phead")

_PLUS = re.compile(r"\+(?![^\[]*\])")  # a plus sign outside [...]
_CALL = re.compile(r"(\w+)\(([^()]*)\)(?:\.(.+))?")
_PATH = re.compile(r"([\w.]+)(?:\[(.+)\]|\(([^()]*)\))?")
_POSITION = re.compile(r"([a-z_]+)([0-9]{0,3})")
_NUMBERED_TRANSFORM = re.compile(r"(prefix|suffix)[1-9][0-9]{0,2}|cluster[1-9][0-9]{0,3}")
_BINS = re.compile(r"0(\|[0-9]{1,3})*")


@dataclass(frozen=True)
class Address:
    """A word in a parser state: word `index` of `area`, followed by `steps`."""

    area: Area
    index: int = 0
    steps: tuple[AddressStep, ...] = ()


@dataclass(frozen=True)
class Atom:
    """One operand of `+` in a template. `bins` holds the lower bounds of the bins of a number."""

    kind: AtomKind
    word: Address
    other_word: Address | None = None
    attribute: Attribute | None = None
    bins: tuple[int, ...] = ()


Template = tuple[Atom, ...]


def split_template(template: str) -> list[str]:
    """Return the text of each distinct atom in `template`."""
    return list(dict.fromkeys(part.strip() for part in _PLUS.split(template)))


def get_cluster_counts(atoms: Iterable[Atom]) -> list[int]:
    """Return the cluster counts (the `N` of `clusterN`) that `atoms` use, in increasing order."""
    attributes = (atom.attribute for atom in atoms if atom.attribute)
    return sorted({count for attribute in attributes for count in attribute.cluster_counts})


def parse_template(
    text: str,
    addresses: Mapping[str, Area],
    tag_column: str,
    columns: Collection[str] = FEATURE_COLUMNS,
) -> Template:
    """Parse `text` into atoms, or raise a `SpecError`.

    It may use the prefixes in `addresses` and the names in `columns`. `tag` means `tag_column`.
    """
    try:
        if len(text) > MAX_TEMPLATE_LENGTH:
            raise SpecError(
                f"the template has {len(text)} characters; the limit is {MAX_TEMPLATE_LENGTH}"
            )
        names = [*columns, "tag"] if tag_column in columns else list(columns)
        atoms = [_parse_atom(part, addresses, names) for part in split_template(text)]
        if any(atom.attribute == _PHEAD for atom in atoms) and _PHEAD.column not in columns:
            raise SpecError("the PHEAD column is not available to this list of templates")
    except SpecError as error:
        raise SpecError(f"in the template {text[:MAX_TEMPLATE_LENGTH]!r}: {error}") from None
    return tuple(dict.fromkeys(_resolve_tag(atom, tag_column) for atom in atoms))


def _resolve_tag(atom: Atom, tag_column: str) -> Atom:
    """Replace the column name `tag` in `atom` with `tag_column`."""
    if atom.attribute and atom.attribute.column == "tag":
        return replace(atom, attribute=replace(atom.attribute, column=tag_column))
    return atom


def _parse_atom(text: str, addresses: Mapping[str, Area], columns: list[str]) -> Atom:
    """Parse the atom `text`: a function of two words, or an address followed by an attribute."""
    if call := _CALL.fullmatch(text):
        arguments = [argument.strip() for argument in call[2].split(",")]
        return _parse_binary_atom(call[1], arguments, call[3], addresses, columns)
    path = _PATH.fullmatch(text)
    if not path:
        raise SpecError(
            f"cannot parse {text!r}; expected an atom such as s0.head.tag or distance(s0, b0)"
        )
    dotted_names, selector, bins_text = path.groups()
    word, names = _parse_address(dotted_names.split("."), addresses)
    if not names:
        example = f"{dotted_names}.form"
        raise SpecError(f"{text!r} is an address without an attribute; add one, as in {example}")
    if len(names) == 1 and names[0] in _UNARY_KINDS and selector is None:
        kind = _UNARY_KINDS[names[0]]
        attribute = _PHEAD if kind == AtomKind.PHEAD_SIDE else None
        return Atom(kind, word, None, attribute, _parse_bins(kind, bins_text))
    attribute = _parse_attribute(
        names, selector, columns, other_valid_names=[*_UNARY_KINDS, *_STEPS]
    )
    return Atom(
        AtomKind.ATTRIBUTE, word, None, attribute, _parse_bins(AtomKind.ATTRIBUTE, bins_text)
    )


def _parse_binary_atom(
    name: str,
    arguments: list[str],
    attribute_text: str | None,
    addresses: Mapping[str, Area],
    columns: list[str],
) -> Atom:
    """Parse `name(arguments)`, or `name(arguments).attribute_text`."""
    if name not in _BINARY_KINDS:
        raise SpecError(format_unknown_name("function", name, _BINARY_KINDS))
    if len(arguments) not in (2, 3):
        raise SpecError(
            f"{name} takes two words and optional bins, separated by commas, "
            f"got {', '.join(arguments)!r}"
        )
    kind = _BINARY_KINDS[name]
    words = []
    for argument in arguments[:2]:
        word, remaining_names = _parse_address(argument.split("."), addresses)
        if remaining_names:
            raise SpecError(format_unknown_name("step", remaining_names[0], _STEPS))
        words.append(word)
    attribute = _PHEAD if kind == AtomKind.PHEAD_ARC else None
    if kind in (AtomKind.BETWEEN, AtomKind.RANK):
        attribute = _parse_attribute(
            (attribute_text or "").split("."), None, columns, other_valid_names=[]
        )
    elif attribute_text:
        raise SpecError(f"{name}(...) takes no attribute, got {attribute_text!r}")
    bins = _parse_bins(kind, arguments[2] if len(arguments) == 3 else None)
    return Atom(kind, words[0], words[1], attribute, bins)


def _parse_address(names: list[str], addresses: Mapping[str, Area]) -> tuple[Address, list[str]]:
    """Parse the longest prefix of `names` that is an address. Return it and the other names."""
    start = _POSITION.fullmatch(names[0])
    takes_index = {
        name: area not in (Area.HEAD, Area.DEPENDENT) for name, area in addresses.items()
    }
    if not start or takes_index.get(start[1]) != bool(start[2]):
        valid_names = [
            f"{name}0, {name}1..." if is_indexed else name
            for name, is_indexed in takes_index.items()
        ]
        raise SpecError(format_unknown_name("word", names[0], valid_names))
    steps: tuple[AddressStep, ...] = ()
    remaining_names = names[1:]
    while remaining_names and remaining_names[0] in _STEPS:
        steps += _STEPS[remaining_names.pop(0)]
    return Address(addresses[start[1]], int(start[2] or 0), steps), remaining_names


def _parse_attribute(
    names: list[str], selector: str | None, columns: list[str], other_valid_names: list[str]
) -> Attribute:
    """Parse an optional column (`form` by default), its transforms, and the `[selector]`.

    `other_valid_names` are only listed in the error message for an unknown name.
    """
    has_column = names[0] in columns
    transforms = names[1:] if has_column else names
    for index, transform in enumerate(transforms):
        if transform not in ("lower", "shape") and not _NUMBERED_TRANSFORM.fullmatch(transform):
            valid_names = ["lower", "shape", "prefix1...", "suffix1...", "cluster64..."]
            if index == 0 and not has_column:
                valid_names = [*columns, *valid_names, *other_valid_names]
            raise SpecError(format_unknown_name("name", transform, valid_names))
    attribute = Attribute(names[0] if has_column else "form", tuple(transforms))
    if attribute.column == EXTRA_COLUMNS and (transforms or not selector or selector[0] == "*"):
        raise SpecError(
            f"expected a CoNLL-U Plus column name, as in s0.{EXTRA_COLUMNS}[PARSEME:MWE]"
        )
    if selector and selector.startswith("*"):
        return replace(attribute, separators=selector[1:] or "|")
    return replace(attribute, key=selector)


def _parse_bins(kind: AtomKind, text: str | None) -> tuple[int, ...]:
    """Parse bin bounds such as `0|1|2|5`. If `text` is None, return the defaults for `kind`."""
    if text is None:
        return _DEFAULT_BINS.get(kind, ())
    if kind not in _DEFAULT_BINS:
        raise SpecError(f"only distances, valencies and ranks take bins, got the bins {text!r}")
    text = text.replace(" ", "")
    bins = tuple(map(int, text.split("|"))) if _BINS.fullmatch(text) else ()
    if not bins or list(bins) != sorted(set(bins)):
        raise SpecError(
            f"bins must start at 0 and increase to at most {MAX_NUMBER}, as in 0|1|2|5, "
            f"got {text!r}"
        )
    return bins
