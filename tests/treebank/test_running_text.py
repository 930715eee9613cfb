import io

from pluggable_parser.treebank.corpus import CELL_INDICES
from pluggable_parser.treebank.running_text import to_raw_text
from pluggable_parser.treebank.sources import read_treebank
from pluggable_parser.treebank.tokens import TOKEN_COLUMNS


def format_line(id, form, misc="_"):
    return "\t".join([str(id), form, *"_" * 7, misc])


def test_raw_text_is_reconstructed_from_space_after_and_text_comments():
    no_space = "SpaceAfter=No"
    lines = [
        *[
            "# newdoc",
            format_line("1-2", "du", no_space),
            format_line(1, "de"),
            format_line(2, "le"),
            format_line(3, "."),
            "",
        ],
        *[
            "# text = Oui, 10 000!",
            format_line(1, "Oui"),
            format_line(2, ","),
            format_line(3, "10 000"),
            format_line(4, "!"),
        ],
        *[
            "",
            "# newpar",
            format_line(1, "好", no_space),
            format_line(2, "。", no_space),
            "",
            format_line(1, "好"),
            "",
        ],
    ]
    treebank = read_treebank(io.BytesIO("\n".join(lines).encode()), [*CELL_INDICES, *TOKEN_COLUMNS])
    assert to_raw_text(treebank) == "du. Oui, 10 000!\n\n好。好"
