"""The shared matplotlib style, with font fallback for labels in any script."""

import contextlib
import io
import logging
import unicodedata
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.figure import Figure

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "pparse",  # makes the SVG output deterministic
    "text.parse_math": False,  # a label that contains $ is not a formula
}
_DEFAULT_FONT = "DejaVu Sans"  # bundled with matplotlib

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def use_plot_style(labels: Iterable[str]) -> Iterator[None]:
    """Apply the shared style, with fonts that cover the characters in `labels`."""
    fonts: dict[Any, Any] = {
        "font.family": _select_fonts("".join(map(replace_unprintable, labels)))
    }
    with matplotlib.style.context(["default", _STYLE, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # already logged
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def replace_unprintable(name: str) -> str:
    """Replace the unprintable characters in `name` with spaces: SVG forbids control characters."""
    return "".join(character if character.isprintable() else " " for character in name)


def render_images(figure: Figure) -> dict[str, bytes]:
    """Return `figure` as image bytes, keyed by extension (`png` and `svg`)."""
    files = {"png": io.BytesIO(), "svg": io.BytesIO()}
    for extension, file in files.items():
        figure.savefig(file, format=extension, metadata={"Date": None})
    return {extension: file.getvalue() for extension, file in files.items()}


def _select_fonts(text: str) -> list[str]:
    """Return the default font, then installed fonts for the characters of `text` that it lacks."""
    fonts, missing_characters = (
        [_DEFAULT_FONT],
        _find_missing_glyphs(font_manager.findfont(_DEFAULT_FONT), set(text)),
    )
    # matplotlib caches its font list, and would miss a font installed after the warning below.
    for path in (
        sorted(font_manager.findSystemFonts(), key=_rank_font) if missing_characters else ()
    ):
        with contextlib.suppress(OSError, RuntimeError):  # unreadable font file
            if (
                missing_characters
                and (still_missing := _find_missing_glyphs(path, missing_characters))
                != missing_characters
            ):
                font_manager.fontManager.addfont(path)
                fonts, missing_characters = (
                    [*fonts, font_manager.get_font(path).family_name],
                    still_missing,
                )
    for script, example in {
        _get_script_name(character): character for character in sorted(missing_characters)
    }.items():
        logger.warning(
            "No installed font has %r, so the PNG shows a box for it. Install one for %s, such as "
            "Noto Sans %s, and run this again.",
            *(example, script, script),
        )
    return [*fonts, "sans-serif"]


def _rank_font(path: str) -> tuple[bool, bool, str]:
    """Return a sort key for the font at `path` that puts regular sans-serif fonts first."""
    return "Sans" not in path, "Regular" not in path, path


def _find_missing_glyphs(font: str, characters: set[str]) -> set[str]:
    get_glyph_index = font_manager.get_font(font).get_char_index
    return {character for character in characters if not get_glyph_index(ord(character))}


def _get_script_name(character: str) -> str:
    """Return the name of the Unicode script of `character`, as Noto font names spell it."""
    first_word = unicodedata.name(character, "Symbols").split()[0]
    return (
        "CJK"
        if first_word in ("CJK", "HIRAGANA", "KATAKANA", "HANGUL")
        else first_word.capitalize()
    )
