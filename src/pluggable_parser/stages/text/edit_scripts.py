"""Edit scripts, which turn a form into its lemma: a prefix edit, a suffix edit and a case."""

import difflib
from typing import NamedTuple

# Model files store these names.
CASES = LOWER, KEEP_CASE, CAPITALISED = "lower", "as it is", "capitalised"

type Edit = tuple[str, str]  # the deleted text, and the text inserted in its place

NO_EDIT = "", ""


class EditScript(NamedTuple):
    prefix_edit: Edit
    suffix_edit: Edit
    case: str


def find_edit_script(form: str, lemma: str) -> EditScript | None:
    """Return the script that retains the longest common substring of `form` and `lemma`, if any."""
    source, target = form.lower(), lemma.lower()
    source_start, target_start, size = (
        (0, 0, len(source))
        if source == target
        else difflib.SequenceMatcher(None, source, target, False).find_longest_match()
    )
    prefix_edit = source[:source_start], target[:target_start]
    suffix_edit = source[source_start + size :], target[target_start + size :]
    for case in CASES if size else ():
        if apply_edit_script(form, script := EditScript(prefix_edit, suffix_edit, case)) == lemma:
            return script
    return None


def apply_edits(lowercase: str, prefix_edit: Edit, suffix_edit: Edit) -> str:
    """Return the edited word, or "" if the edits do not match it or would delete all of it."""
    start, stop = len(prefix_edit[0]), len(lowercase) - len(suffix_edit[0])
    if start < stop and lowercase.startswith(prefix_edit[0]) and lowercase.endswith(suffix_edit[0]):
        return (prefix_edit[1] + lowercase[start:stop] + suffix_edit[1]).strip()
    return ""


def apply_edit_script(form: str, script: EditScript) -> str:
    """Return the lemma that `script` makes of `form`. It is never empty."""
    prefix_edit, suffix_edit, case = script
    if case == KEEP_CASE and len(form.lower()) == len(form):
        stem = form[len(prefix_edit[0]) : len(form) - len(suffix_edit[0])]
        return (prefix_edit[1] + stem + suffix_edit[1]).strip() or form
    lemma = apply_edits(form.lower(), prefix_edit, suffix_edit) or form
    return lemma[0].upper() + lemma[1:] if case == CAPITALISED else lemma
