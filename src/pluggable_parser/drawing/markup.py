"""Render trees as SVG and HTML. The templates escape all text and use no script or other file."""

from collections.abc import Iterable
from itertools import accumulate

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from pluggable_parser.drawing.escaping import escape_to_line
from pluggable_parser.drawing.layout import (
    FORM_FONT_SIZE,
    LABEL_FONT_SIZE,
    ROW_HEIGHT,
    compute_layout,
    estimate_text_width,
)
from pluggable_parser.drawing.tree_view import TreeView

_CAPTION_FONT_SIZE, _CAPTION_HEIGHT = 13, 28


def create_template_environment(*packages: str) -> Environment:
    """Return an autoescaping Jinja environment for the templates in `packages`."""
    return Environment(
        loader=ChoiceLoader([PackageLoader(package, "") for package in packages]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def create_tree_environment(*packages: str) -> Environment:
    """Return a Jinja environment for the tree templates, which those in `packages` may extend."""
    environment = create_template_environment(*packages, "pluggable_parser.drawing")
    environment.globals.update(
        FORM_FONT_SIZE=FORM_FONT_SIZE, LABEL_FONT_SIZE=LABEL_FONT_SIZE, ROW_HEIGHT=ROW_HEIGHT
    )
    return environment


_templates = create_tree_environment()


def render_svg(trees: Iterable[TreeView]) -> str:
    """Return one SVG image with `trees` stacked vertically."""
    layouts = [compute_layout(tree) for tree in trees]
    # A single tree is likely to be a figure, which will get a caption of its own.
    caption_height = _CAPTION_HEIGHT if len(layouts) > 1 else 0
    *tops, height = accumulate((layout.height + caption_height for layout in layouts), initial=0)
    widths = [layout.width for layout in layouts]
    if caption_height:
        widths += [
            estimate_text_width(layout.tree.caption, _CAPTION_FONT_SIZE) + 24 for layout in layouts
        ]
    return _templates.get_template("picture.svg.jinja").render(
        positioned_layouts=zip(layouts, tops, strict=True),
        width=max(widths, default=0),
        height=height,
        caption_size=_CAPTION_FONT_SIZE,
        caption_height=caption_height,
    )


def render_html_page(trees: Iterable[TreeView], title: str, has_gold: bool) -> str:
    """Return a self-contained HTML page of `trees`, with a colour legend if `has_gold` is true."""
    return _templates.get_template("page.html.jinja").render(
        layouts=map(compute_layout, trees), title=escape_to_line(title), has_gold=has_gold
    )


def render_html_fragment(tree: TreeView) -> str:
    """Return `tree` as HTML to embed in another page, whose styles it does not affect."""
    return _templates.get_template("fragment.html.jinja").render(layout=compute_layout(tree))
