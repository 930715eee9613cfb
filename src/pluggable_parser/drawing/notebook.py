"""Display trees in Jupyter notebooks."""

from conllu import TokenList

from pluggable_parser.treebank.token_lists import SentenceView, convert_view


class Tree(TokenList):
    """A `conllu.TokenList` that a notebook displays as a dependency tree."""

    def _repr_html_(self) -> str:
        return to_html(self)


def to_html(sentence: TokenList | SentenceView) -> str:
    """Render the tree of a sentence as an HTML fragment.

    Args:
        sentence: The sentence. Its heads may be missing or invalid.

    Returns:
        A `div` element with an inline SVG drawing.

    Raises:
        InputError: If `sentence` has more than 10,000 words.

    Example:
        >>> sentence = TokenList([{"id": 1, "form": "Go", "head": 0, "deprel": "root"}])
        >>> "<svg" in to_html(sentence)
        True
    """
    # Imported lazily: every parse from Python imports this module, and Jinja is slow to import.
    from pluggable_parser.drawing.markup import render_html_fragment
    from pluggable_parser.drawing.tree_view import TreeView

    return render_html_fragment(TreeView.from_sentence(convert_view(sentence)))
