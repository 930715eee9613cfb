"""Draw the sentences that match, with the matched words highlighted."""

from collections.abc import Iterable, Mapping

from pluggable_parser.documents.views import Sentence, Word
from pluggable_parser.drawing.tree_view import TreeView


def make_tree_view(sentence: Sentence, matches: Iterable[Mapping[str, Word | None]]) -> TreeView:
    """Return the tree of `sentence`, in which each word has the names of the nodes it matches."""
    names: dict[int, dict[str, None]] = {}
    match_count = 0
    for match in matches:
        match_count += 1
        for node, word in match.items():
            if word is not None:
                names.setdefault(word.id, {})[node] = None
    caption = f"{sentence.document_id}, sentence {sentence.id}"
    return TreeView.from_sentence(
        sentence.to_token_list(),
        caption if match_count == 1 else f"{caption} ({match_count:,} matches)",
        highlights={word_id: ",".join(nodes) for word_id, nodes in names.items()},
    )
