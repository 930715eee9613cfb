"""Format the suspects of an audit, as table cells or as an HTML page of trees."""

from typing import NamedTuple

from conllu import TokenList

from pluggable_parser.drawing import markup
from pluggable_parser.drawing.escaping import escape_to_line
from pluggable_parser.drawing.layout import TreeLayout, compute_layout
from pluggable_parser.drawing.tree_view import Arc, TreeView, WordView
from pluggable_parser.tools.annotation.audit import Suspect
from pluggable_parser.treebank.token_lists import to_token_list

_DRAWN_COLUMNS = ("form", "lemma", "upos", "xpos", "deprel")
_DRAWN_WORD_COUNT = 14  # with its ellipses, such a drawing usually fits in 1,200 pixels


class _ReportEntry(NamedTuple):
    """The content of one suspect's section of the HTML page."""

    suspect: Suspect
    location: str
    annotated: str
    suggested: str
    words: list[WordView]  # of the whole sentence
    layout: TreeLayout  # of the cropped tree


def format_location(suspect: Suspect) -> str:
    """Return the file and line of `suspect`, or its sentence number if it has no file."""
    return f"{suspect.file}:{suspect.line}" if suspect.file else f"sentence {suspect.sentence}"


def format_cells(suspect: Suspect) -> tuple[str, str]:
    """Return the annotated and suggested values. A head is shown with its form and label."""
    if suspect.column != "head":
        return str(suspect.has), str(suspect.suggested)
    words = _get_sentence(suspect)
    forms = ["root", *(word["form"] for word in words)]
    arcs = (
        (suspect.has, words[suspect.word - 1]["deprel"]),
        (suspect.suggested, suspect.suggested_deprel),
    )
    annotated, suggested = (f"{head} {forms[int(head)]} ({label})" for head, label in arcs)
    return annotated, suggested


def render_audit_report(suspects: list[Suspect], title: str) -> str:
    """Return an HTML page with the text and the cropped tree of each suspect."""
    template = markup.create_tree_environment("pluggable_parser.tools.annotation").get_template(
        "audit.html.jinja"
    )
    return template.render(entries=list(map(_build_entry, suspects)), title=escape_to_line(title))


def _build_entry(suspect: Suspect) -> _ReportEntry:
    view = _build_tree_view(suspect)
    annotated, suggested = map(escape_to_line, format_cells(suspect))
    layout = compute_layout(view.crop_words(_select_positions(view, suspect.word)))
    location = escape_to_line(format_location(suspect))
    return _ReportEntry(suspect, location, annotated, suggested, view.words, layout)


def _build_tree_view(suspect: Suspect) -> TreeView:
    """Return the annotated tree, with `suspect` highlighted and with its suggested arc or value."""
    words = _get_sentence(suspect)
    suggested_arcs, highlight_name = {}, ""
    if suspect.column in ("head", "deprel"):
        head = suspect.suggested if suspect.column == "head" else words[suspect.word - 1]["head"]
        label = escape_to_line(suspect.suggested_deprel or str(suspect.suggested))
        suggested_arcs[suspect.word] = Arc(int(head), suspect.word, label)
    elif suspect.column != "feats":  # FEATS values are too wide to draw under the words
        highlight_name = f"→ {suspect.suggested}"
        for word in words:
            word["upos"] = word[suspect.column]  # the row under the forms shows the audited column
    return TreeView.from_sentence(
        words, gold_arcs=suggested_arcs, highlights={suspect.word: highlight_name}
    )


def _select_positions(view: TreeView, position: int) -> set[int]:
    """Return the positions of the words nearest to the word at `position` and to its two heads."""
    word = view.words[position - 1]
    heads = [head for head in (word.head, word.gold_arc and word.gold_arc.head) if head]
    all_positions = range(1, len(view.words) + 1)

    def get_distance(other: int) -> int:
        # The suspect gets twice as much context as its heads.
        return min([abs(other - position), *(2 * abs(other - head) for head in heads)])

    nearest = set(sorted(all_positions, key=get_distance)[:_DRAWN_WORD_COUNT])
    # An ellipsis would take as much space as a single omitted word.
    boundaries = nearest | {0, len(view.words) + 1}
    return nearest | {other for other in all_positions if {other - 1, other + 1} <= boundaries}


def _get_sentence(suspect: Suspect) -> TokenList:
    trees = suspect.treebank
    start, stop = trees.starts[suspect.sentence_index : suspect.sentence_index + 2].tolist()
    return to_token_list(
        {name: trees.columns[name].get_value(word) for name in _DRAWN_COLUMNS}
        | {"head": int(trees.heads[word]) if trees.heads[word] >= 0 else None}
        for word in range(start, stop)
    )
