"""The tags and labels of Universal Dependencies, in versions 1 and 2."""

UNIVERSAL_TAGS = frozenset(
    "ADJ ADP ADV AUX CCONJ CONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X".split()  # noqa: SIM905
)
FUNCTION_LABELS = {"aux", "case", "cc", "clf", "cop", "det", "mark"}
CONTENT_LABELS = {
    *("acl", "advcl", "advmod", "amod", "appos", "ccomp", "compound", "conj", "csubj", "dep"),
    *("discourse", "dislocated", "expl", "fixed", "flat", "goeswith", "iobj", "list", "nmod"),
    *("nsubj", "nummod", "obj", "obl", "orphan", "parataxis", "reparandum", "root", "vocative"),
    "xcomp",
}
_VERSION_1_LABELS = {
    "auxpass",
    "csubjpass",
    "dobj",
    "foreign",
    "mwe",
    "name",
    "neg",
    "nsubjpass",
    "remnant",
}
UNIVERSAL_LABELS = {*FUNCTION_LABELS, *CONTENT_LABELS, *_VERSION_1_LABELS, "punct"}
