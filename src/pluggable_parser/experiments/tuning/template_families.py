"""Generate candidate feature templates from the columns of a treebank.

The gain of a single template is rarely distinguishable from noise, so related templates are grouped
into families and tested together.
"""

from collections import Counter
from collections.abc import Collection

from pluggable_parser.experiments.tuning.candidates import (
    LABEL_TEMPLATES,
    MOVE_TEMPLATES,
    TemplateEntry,
)
from pluggable_parser.transitions.system import TransitionSystem
from pluggable_parser.treebank.corpus import EXTRA_COLUMNS, Treebank

_MIN_WORD_FRACTION = 0.05  # of the words that must have a FEATS or MISC key for it to be tried
_MAX_KEY_COUNT = 6

# `{a}` and `{b}` are the words that an arc would join, `{c}` is the next word, and `{x}` is an
# attribute such as `lemma` or `feats[Case]`.
_ATTRIBUTE_PATTERNS = {
    MOVE_TEMPLATES: [
        "{a}.{x} + {b}.{x} + {a}.tag + {b}.tag",
        "{a}.{x} + {a}.tag + {b}.tag",
        "{b}.{x} + {a}.tag + {b}.tag",
        "{b}.{x} + {c}.{x} + {b}.tag + {c}.tag",
    ],
    LABEL_TEMPLATES: [
        "dependent.{x} + dependent.tag + head.tag",
        "head.{x} + dependent.{x} + dependent.tag",
    ],
}
_STATE_PATTERNS = {
    "the tags between": {
        MOVE_TEMPLATES: ["{a}.tag + {b}.tag + between({a}, {b}).tag"],
        LABEL_TEMPLATES: ["dependent.tag + head.tag + between(head, dependent).tag"],
    },
    "ranks": {
        MOVE_TEMPLATES: [
            "{a}.tag + {b}.tag + rank({a}, {b}).tag",
            "{a}.tag + {b}.tag + rank({b}, {a}).tag",
        ],
    },
    "the words before each subtree": {
        MOVE_TEMPLATES: [
            "{a}.tag + {b}.tag + {b}.ldesc.prev.lower",
            "{a}.tag + {b}.tag + {b}.ldesc.lower",
            "{a}.tag + {b}.tag + {a}.ldesc.lower",
            "{a}.ldesc.prev.tag + {a}.tag + {b}.tag",
        ],
        LABEL_TEMPLATES: [
            "dependent.ldesc.lower + dependent.tag",
            "dependent.ldesc.prev.lower + head.tag",
        ],
    },
    "a longer look ahead": {
        MOVE_TEMPLATES: [
            "{c}.next.lower + {b}.tag",
            "{a}.tag + {b}.tag + {c}.lower",
            "{b}.lower + {c}.tag + {c}.next.tag",
            "{a}.tag + {b}.tag + {c}.next.next.next.tag",
        ],
    },
    "neighbouring words": {
        MOVE_TEMPLATES: [
            "{a}.prev.lower + {a}.tag + {b}.tag",
            "{a}.next.lower + {a}.tag + {b}.tag",
            "{b}.prev.lower + {a}.tag + {b}.tag",
        ],
        LABEL_TEMPLATES: ["head.prev.lower + dependent.tag", "head.next.lower + dependent.tag"],
    },
    "valencies": {
        MOVE_TEMPLATES: [
            "{a}.tag + {b}.tag + {a}.rvalency",
            "{a}.tag + {b}.tag + {a}.lvalency + {b}.lvalency",
            "{a}.lower + {a}.rvalency",
        ],
        LABEL_TEMPLATES: ["head.tag + dependent.tag + head.lvalency + head.rvalency"],
    },
    "the dependents of both words": {
        MOVE_TEMPLATES: [
            "{a}.ldep.deprel + {b}.ldep.deprel + {a}.tag + {b}.tag",
            "{a}.rdep.deprel + {b}.ldep.deprel + {a}.tag + {b}.tag",
            "{a}.rdep.tag + {a}.tag + {b}.tag",
            "{a}.lower + {b}.ldep.deprel + {b}.tag",
        ],
        LABEL_TEMPLATES: [
            "head.rdep.lower + dependent.tag",
            "head.ldep.lower + dependent.tag",
            "dependent.rdep.lower + head.tag",
        ],
    },
    "single tags": {
        MOVE_TEMPLATES: [
            "{a}.tag",
            "{b}.tag",
            "{c}.tag",
            "{c}.next.tag",
            "{a}.head.tag",
            "{b}.ldep.tag",
        ],
    },
}
_MULTI_VALUE_PATTERNS = {
    MOVE_TEMPLATES: ["{a}.{x} + {b}.tag", "{b}.{x} + {a}.tag", "{c}.{x} + {b}.tag"],
    LABEL_TEMPLATES: ["dependent.{x} + head.tag", "head.{x} + dependent.tag"],
}


def generate_template_families(
    system: TransitionSystem, treebank: Treebank, columns: Collection[str]
) -> dict[str, list[TemplateEntry]]:
    """Return the candidate templates for `system` that read `columns`, by family name."""
    if system.ranks_heads:
        addresses = {"a": "candidate", "b": "focus", "c": "focus.next"}
    elif system.specs in ("arc-standard", "swap"):
        addresses = {"a": "s1", "b": "s0", "c": "b0"}
    else:
        addresses = {"a": "s0", "b": "b0", "c": "b1"}

    def fill_patterns(patterns: dict[str, list[str]], attribute: str = "") -> list[TemplateEntry]:
        texts = ((list_name, text) for list_name, texts in patterns.items() for text in texts)
        return [
            TemplateEntry(list_name, text.format(**addresses, x=attribute))
            for list_name, text in texts
        ]

    multi_value_attributes = [
        f"{name}[*]" for name in ("feats", "xpos") if _is_multi_valued(treebank, name, columns)
    ]
    return {
        **{
            attribute: fill_patterns(_MULTI_VALUE_PATTERNS, attribute)
            for attribute in multi_value_attributes
        },
        **{name: fill_patterns(patterns) for name, patterns in _STATE_PATTERNS.items()},
        **{
            attribute: fill_patterns(_ATTRIBUTE_PATTERNS, attribute)
            for attribute in _list_attributes(treebank, columns)
        },
    }


def _is_multi_valued(treebank: Treebank, name: str, columns: Collection[str]) -> bool:
    """Return whether the column `name` often contains several values separated by a bar."""
    return bool(
        name in columns
        and treebank.columns[name].mask_where(lambda cell: "|" in cell).mean() > _MIN_WORD_FRACTION
    )


def _list_attributes(treebank: Treebank, columns: Collection[str]) -> list[str]:
    """Return the word attributes of `treebank` for templates, frequent FEATS keys first."""
    attributes = []
    for name, separator in ("feats", "|"), ("misc", "|"), (EXTRA_COLUMNS, "\t"):
        if name in columns:
            column, key_counts = treebank.columns[name], Counter[str]()
            for cell, count in zip(column.values, column.count_values().tolist(), strict=True):
                pairs = (part.partition("=") for part in cell.split(separator))
                key_counts.update({key: count for key, equals_sign, _ in pairs if equals_sign})
            min_count = _MIN_WORD_FRACTION * treebank.word_count
            frequent_keys = [key for key, count in key_counts.most_common() if count >= min_count]
            attributes += [f"{name}[{key}]" for key in frequent_keys[:_MAX_KEY_COUNT]]
    attributes += [name for name in ("lemma", "xpos", "upos") if name in columns]
    if "xpos" in columns:
        attributes += ["xpos.prefix1", "xpos.prefix2"]
    if "form" in columns:
        attributes += ["lower.suffix2", "lower.suffix1", "lower.prefix2", "shape"]
    return attributes
