"""Read MaltParser's options: short flags, long names and option files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pluggable_parser.errors import UserError, format_unknown_name

# For each group, its options as `name:flag`. From appdata/options.xml of MaltParser 1.9.2.
_GROUPS = {
    "system": "option_file:f help:h verbosity:v",
    "config": "name:c url:u flowchart:m type:t workingdir:w logging:cl logfile:lfi",
    "singlemalt": "mode:sm parsing_algorithm:a guide_model:gm null_value:nv diagnostics:di "
    "diafile:dif use_partial_tree:up propagation:fp",
    "input": "infile:i format:if reader:ir charset:ic reader_options:iro iterations:it",
    "output": "outfile:o format:of writer:ow charset:oc writer_options:owo",
    "graph": "max_sentence_length:gsl root_label:grl head_rules:ghr",
    "nivre": "allow_root:nr allow_reduce:ne enforce_tree:nt",
    "multiplanar": "planar_root_handling:prh",
    "planar": "connectedness:pcon acyclicity:pacy no_covered_roots:pcov",
    "2planar": "reduceonswitch:2pr",
    "covington": "allow_root:cr allow_shift:cs",
    "lib": "options:lo external:lx save_instance_files:li verbosity:lv",
    "guide": "features:F data_split_column:d data_split_structure:s data_split_threshold:T "
    "kbest:k kbest_type:kt learner:l decision_settings:gds classitem_separator:gcs",
    "pproj": "marking_strategy:pp covered_root:pcr lifting_order:plo",
}
# MaltParser also accepts learner-specific aliases, such as `-llo` and `-lso` for `-lo`.
_LEGACY_FLAGS = {f"l{learner}{end}": f"l{end}" for learner in "ls" for end in "oixv"}
_MAX_FILE_BYTES = 1 << 20


class Option(NamedTuple):
    """A MaltParser option, written as `-flag`, `--name` or `--group-name`."""

    group: str
    name: str
    flag: str

    def __str__(self) -> str:
        return f"-{self.flag} ({self.name})"


OPTIONS = {
    flag: Option(group, name, flag)
    for group, specs in _GROUPS.items()
    for name, _, flag in (spec.partition(":") for spec in specs.split())
}


def read_options(arguments: Sequence[str]) -> dict[str, str]:
    """Return the non-empty option values by short flag. `arguments` override the option file."""
    command_line_values = dict(_parse_arguments(arguments))
    file = command_line_values.get("f", "")
    values = (dict(_parse_option_file(Path(file))) if file else {}) | command_line_values
    return {flag: value for flag, value in values.items() if value}


def _parse_arguments(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the short flag and value of each option in `arguments`."""
    remaining_arguments = iter(arguments)
    for argument in remaining_arguments:
        if argument.startswith("--"):
            name, separator, value = argument[2:].partition("=")
            flag = _find_flag(*name.rpartition("-")[::2])
            if not separator and flag != "h":
                raise UserError(f"{argument} requires a value; write {argument}=VALUE")
        elif argument.startswith("-"):
            flag = _LEGACY_FLAGS.get(argument[1:], argument[1:])
            if flag not in OPTIONS:
                raise UserError(
                    format_unknown_name(
                        "option", argument, (f"-{known_flag}" for known_flag in OPTIONS)
                    )
                )
            if (next_argument := "" if flag == "h" else next(remaining_arguments, None)) is None:
                raise UserError(f"{OPTIONS[flag]} requires a value")
            value = next_argument
        else:
            raise UserError(f"expected an option that starts with -, got {argument!r}")
        yield flag, "yes" if flag == "h" else value


def _parse_option_file(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the short flag and value of each option in the XML file `path`."""
    from defusedxml import ElementTree

    try:
        with path.open("rb") as file:
            root = ElementTree.fromstring(file.read(_MAX_FILE_BYTES))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"{path} is not valid XML: {error}") from None
    container = next(root.iter("optioncontainer"), None)  # MaltParser uses only the first
    if container is None:
        raise UserError(f"{path} is not an option file: it has no <optioncontainer>")
    for group in container.iter("optiongroup"):
        for option in group.iter("option"):
            yield (
                _find_flag(group.get("groupname", ""), option.get("name", "")),
                option.get("value", ""),
            )


def _find_flag(group: str, name: str) -> str:
    """Return the short flag of the option `name`. An empty `group` matches every group."""
    group, name = group.lower(), name.lower()
    matches = [
        option for option in OPTIONS.values() if option.name == name and group in ("", option.group)
    ]
    if len(matches) > 1:
        choices = " or ".join(f"--{option.group}-{name}" for option in matches)
        raise UserError(f"--{name} is ambiguous; write {choices}")
    if not matches:
        valid_names = (f"--{option.group}-{option.name}" for option in OPTIONS.values())
        raise UserError(
            format_unknown_name(
                "option", f"--{group}-{name}" if group else f"--{name}", valid_names
            )
        )
    return matches[0].flag
