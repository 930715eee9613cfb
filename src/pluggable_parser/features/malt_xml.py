"""Translate MaltParser's XML feature models into templates."""

import logging
import re
from typing import NamedTuple

from pluggable_parser.errors import SpecError, format_unknown_name
from pluggable_parser.features.template_language import MAX_TEMPLATE_LENGTH
from pluggable_parser.transitions import SYSTEM_ALIASES
from pluggable_parser.transitions.system import TransitionSystem

_NIVRE = {"Stack": "s", "Input": "b"}
_SWAP = {"Stack": "s", "Lookahead": "ahead", "Input": "swapped"}
_COVINGTON = {"Left": "s", "Right": "b", "LeftContext": "lcontext", "RightContext": "rcontext"}
# For each MaltParser algorithm, the address prefix of each of its data structures.
_STRUCTURES = {
    "nivreeager": _NIVRE,
    "nivrestandard": _NIVRE,
    "stackproj": {"Stack": "s", "Lookahead": "b", "Input": ""},
    "stacklazy": _SWAP,
    "stackeager": _SWAP,
    "covnonproj": _COVINGTON,
    "covproj": _COVINGTON,
    "planar": _NIVRE,
    "2planar": {"ActiveStack": "s", "InactiveStack": "inactive", "Input": "b"},
}
ALGORITHMS = tuple(_STRUCTURES)
# A feature model is named after its algorithm, though not always by the name that `-a` takes.
_MODEL_NAMES = {"stackprojective": "stackproj", "stackswap": "stacklazy", "planareager": "planar"}
_UNCHANGED_STEPS = "head ldep rdep lsib rsib anc panc ldesc rdesc pldesc prdesc"
_STEPS = {step: step for step in _UNCHANGED_STEPS.split()} | {
    "pred": "prev",
    "succ": "next",
    # MaltParser's rdep2 is its rdep, but nothing for the root. `next.prev` leads back to any word
    # that can have a right dependent, and nowhere from the root.
    "rdep2": "next.prev.rdep",
}
_COLUMNS = {
    "FORM": "form",
    "LEMMA": "lemma",
    "CPOSTAG": "upos",
    "UPOSTAG": "upos",
    "POSTAG": "xpos",
    "XPOSTAG": "xpos",
    "FEATS": "feats",
    "PDEPREL": "pdeprel",
}
_SUBMODELS = ("T.TRANS", "A.DEPREL", "LA.A.DEPREL", "RA.A.DEPREL")
_VALENCIES = {"dep": "valency", "ldep": "lvalency", "rdep": "rvalency"}
_FUNCTIONS = (
    "InputColumn OutputColumn InputArc InputArcDir OutputArc Exists Distance NumOf Split Suffix "
    "Prefix Merge Merge3"
)
_NO_WORD = "b0.head"  # stackproj's Input is always empty, and a buffer word never has a head
_TOKEN = re.compile(r"(?:\\.|\[[^\]]*\]|[^(),])+|[(),]")
_PLAIN_SEPARATOR = r"\\\W|[^\\.^$*+?{}\[\]()|]"

logger = logging.getLogger(__name__)


class Call(NamedTuple):
    """A function call in a MaltParser feature expression."""

    name: str
    arguments: list[Call | str]


class FeatureModel(NamedTuple):
    """The feature expressions of a `<featuremodel>` element."""

    file_name: str
    algorithm: str | None  # the algorithm that the model is named after, if any
    features: list[str]
    label_features: list[str]  # the features of the submodels that predict labels

    @property
    def system(self) -> str | None:
        """The name of the transition system that corresponds to `algorithm`."""
        return SYSTEM_ALIASES.get(self.algorithm, self.algorithm) if self.algorithm else None

    def has_structure(self, structure: str) -> bool:
        """Return whether any feature reads the data structure `structure`, such as `Stack`."""
        return any(
            re.search(rf"\b{structure}\s*\[", feature)
            for feature in self.features + self.label_features
        )


def parse_feature_model(xml: bytes, name: str) -> FeatureModel:
    """Parse the first feature model in `xml`, which is the one that MaltParser uses."""
    from defusedxml import ElementTree  # imported lazily to keep start-up fast

    try:
        model = next(ElementTree.fromstring(xml).iter("featuremodel"), None)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise SpecError(f"{name} is not valid XML: {error}") from None
    if model is None:
        raise SpecError(f"{name} has no <featuremodel>")
    model_name = model.get("name", "").strip().lower()
    if model_name == "stackattardi":
        raise SpecError(
            f"{name} is written for MaltParser's {model_name} algorithm, which is not supported. "
            f"Use a feature model for one of {', '.join(_STRUCTURES)}"
        )
    algorithm = _MODEL_NAMES.get(model_name, model_name)
    move_features: list[str] = []
    label_features: list[str] = []
    for submodel in model.findall("submodel") or [model]:
        kind = "T.TRANS" if submodel is model else submodel.get("name", "").upper()
        if kind not in _SUBMODELS:
            raise SpecError(f"{name}: {format_unknown_name('<submodel>', kind, _SUBMODELS)}")
        features = move_features if kind == "T.TRANS" else label_features
        features.extend((element.text or "").strip() for element in submodel.iter("feature"))
    feature_model = FeatureModel(
        name, algorithm if algorithm in _STRUCTURES else None, move_features, label_features
    )
    # MaltParser's default 2-planar model has the same name as its planar one.
    return (
        feature_model._replace(algorithm="2planar")
        if feature_model.has_structure("ActiveStack")
        else feature_model
    )


def translate_feature_model(
    model: FeatureModel, system: TransitionSystem, system_name: str
) -> list[tuple[str, ...]]:
    """Return the move templates and the label templates of `model`.

    `system` may differ from the system that `model` is named after.
    """
    algorithm = _select_algorithm(model, system, system_name)
    # An algorithm and its variant share their default feature model, or at least its name.
    pair = {SYSTEM_ALIASES.get(name or "", name) for name in (model.algorithm, algorithm)}
    are_variants = pair in ({"swap", "stackeager"}, {"covington", "covproj"})
    if model.algorithm not in (None, algorithm) and not are_variants:
        _check_algorithm_mismatch(model, algorithm)
    try:
        groups = model.features, model.label_features
        return [
            tuple(translate_feature(feature, algorithm) for feature in group) for group in groups
        ]
    except SpecError as error:
        raise SpecError(f"{model.file_name}: {error}") from None


def translate_feature(feature: str, algorithm: str) -> str:
    """Translate one feature expression for MaltParser's `algorithm` into a template."""
    try:
        return _translate_expression(_parse_expression(feature), algorithm)
    except SpecError as error:
        raise SpecError(f"in {feature[:MAX_TEMPLATE_LENGTH]!r}: {error}") from None


def _select_algorithm(model: FeatureModel, system: TransitionSystem, system_name: str) -> str:
    """Return the MaltParser algorithm whose data structures the addresses in `model` refer to."""
    if system_name in _STRUCTURES:
        return system_name
    if system.specs == "arc-standard":
        # Two of MaltParser's algorithms are this system. Only one of them reads from Input.
        if model.has_structure("Lookahead"):
            return "stackproj"
        is_nivre = model.has_structure("Input") or model.algorithm == "nivrestandard"
        return "nivrestandard" if is_nivre else "stackproj"
    if system.specs == "arc-hybrid":
        return "nivreeager"
    for algorithm in _STRUCTURES:
        if SYSTEM_ALIASES.get(algorithm, algorithm) == system.specs:
            return algorithm
    raise SpecError(
        f"{model.file_name}: MaltParser has no {system.specs} system; write a TOML spec"
    )


def _check_algorithm_mismatch(model: FeatureModel, algorithm: str) -> None:
    """Check that `model`, which is named after another algorithm, is valid for `algorithm`.

    An edited copy of a model often keeps its old name, so only invalid addresses are an error.
    """
    structures = _STRUCTURES[algorithm]
    used_structures = {
        name for names in _STRUCTURES.values() for name in names if model.has_structure(name)
    }
    # Where there is a Lookahead, it holds the next words, and Input only those swapped back.
    misreads_input = (
        "Lookahead" in structures
        and "Input" in used_structures
        and "Lookahead" not in used_structures
    )
    if misreads_input or not used_structures <= set(structures):
        matches_name = used_structures <= set(_STRUCTURES[model.algorithm or algorithm])
        raise SpecError(
            f"{model.file_name} is named after {model.algorithm}, and its addresses are invalid "
            f"for {algorithm}" + (f". Give --system {model.system}" if matches_name else "")
        )
    logger.warning(
        "%s is named after %s, but is read as %s.", model.file_name, model.algorithm, algorithm
    )


def _parse_expression(text: str) -> Call | str:
    """Parse the feature expression `text` into nested `Call` tuples."""
    if len(text) > MAX_TEMPLATE_LENGTH:
        raise SpecError(
            f"the feature expression has {len(text)} characters; the limit is {MAX_TEMPLATE_LENGTH}"
        )
    open_calls = [Call("", [])]
    for token in filter(None, map(str.strip, _TOKEN.findall(text))):
        arguments = open_calls[-1].arguments
        if token == "(" and arguments and isinstance(function := arguments[-1], str):
            open_calls.append(Call(function, []))
            arguments[-1] = open_calls[-1]
        elif token == ")" and len(open_calls) > 1:
            open_calls.pop()
        elif token != ",":
            arguments.append(token)
    if len(open_calls) > 1 or len(open_calls[0].arguments) != 1:
        raise SpecError("the brackets do not match, expected exactly one balanced expression")
    return open_calls[0].arguments[0]


def _translate_expression(feature: Call | str, algorithm: str) -> str:
    """Translate a parsed feature expression into a template."""

    def translate_word(address: Call | str) -> str:
        return _translate_address(address, algorithm)

    match feature:
        case Call("InputColumn", [str(column), address]):
            return f"{translate_word(address)}.{_translate_name('column', column, _COLUMNS)}"
        case Call("OutputColumn", ["DEPREL", address]):
            return f"{translate_word(address)}.deprel"
        case Call("InputArc", ["PHEAD", first, second]):
            return f"phead_arc({translate_word(first)}, {translate_word(second)})"
        case Call("InputArcDir", ["PHEAD", address]):
            return f"{translate_word(address)}.phead_side"
        case Call("OutputArc", [str(), first, second]):
            return f"arc({translate_word(first)}, {translate_word(second)})"
        case Call("Exists", [address]):
            return f"{translate_word(address)}.exists"
        case Call("Distance", [first, second, str(bins)]):
            return f"distance({translate_word(first)}, {translate_word(second)}, {bins})"
        case Call("NumOf", [address, str(relation), str(bins)]):
            valency = _translate_name("relation", relation.removesuffix("s"), _VALENCIES)
            return f"{translate_word(address)}.{valency}({bins})"
        case Call("Split", [Call("InputColumn") as column, str(pattern)]):
            return f"{_translate_expression(column, algorithm)}[*{_translate_separators(pattern)}]"
        case Call("Suffix" | "Prefix" as affix, [Call("InputColumn") as column, str(length)]):
            column_template = _translate_expression(column, algorithm)
            return (
                column_template if length == "0" else f"{column_template}.{affix.lower()}{length}"
            )
        case Call("Merge", [_, _] as parts) | Call("Merge3", [_, _, _] as parts):
            return " + ".join(_translate_expression(part, algorithm) for part in parts)
        case Call(name, _) if name in _FUNCTIONS.split():
            raise SpecError(f"the function {name} is not supported with these arguments")
    name = feature.name if isinstance(feature, Call) else feature
    raise SpecError(f"{name!r} is not supported. Supported: {', '.join(_FUNCTIONS.split())}")


def _translate_address(address: Call | str, algorithm: str) -> str:
    """Translate a parsed address, such as `ldep(Stack[0])`, into one such as `s0.ldep`."""
    match address:
        case Call(step, [inner]):
            start = _translate_address(inner, algorithm)
            return f"{start}.{_translate_name('address function', step, _STEPS)}"
        case str() if position := re.fullmatch(r"(\w+)\s*\[\s*([0-9]{1,3})\s*\]", address):
            area = _translate_name(
                f"{algorithm} data structure", position[1], _STRUCTURES[algorithm]
            )
            index = int(position[2])
            if algorithm == "nivrestandard":
                # It attaches between Stack[0] and Input[0], which are s1 and s0 here.
                return f"s{index + 1}" if area == "s" else f"b{index - 1}" if index else "s0"
            return f"{area}{index}" if area else _NO_WORD
    raise SpecError(f"expected an address such as Stack[0] or ldep(Stack[0]), got {address!r:.80}")


def _translate_separators(pattern: str) -> str:
    """Translate `pattern`, the regular expression of `Split`, into the separators of `[*...]`."""
    if pattern == r"\|":
        return ""
    if re.fullmatch(rf"{_PLAIN_SEPARATOR}|\[(?:{_PLAIN_SEPARATOR}|[.|])+\]", pattern):
        return pattern.strip("[]").replace("\\", "")
    raise SpecError(f"Split is supported at one character or a [set] of them, not at {pattern!r}")


def _translate_name(kind: str, name: str, translations: dict[str, str]) -> str:
    """Return `translations[name]`, or raise a `SpecError` that lists the valid names."""
    if name not in translations:
        raise SpecError(format_unknown_name(kind, name, translations))
    return translations[name]
