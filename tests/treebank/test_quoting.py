"""Detection of spreadsheet quoting."""

import csv
import io

import pytest

import pluggable_parser as pp


def make_rows(*forms, xpos="_", misc="_"):
    return [
        [word_id, form, "_", "X", xpos, "_", word_id - 1, "dep", "_", misc]
        for word_id, form in enumerate(forms, 1)
    ]


def format_unquoted(table):
    return "".join("\t".join(map(str, row)) + "\n" for row in table)


@pytest.mark.parametrize(
    ("quoting", "table"),
    [
        (csv.QUOTE_ALL, make_rows("Go", "home")),
        (csv.QUOTE_NONNUMERIC, make_rows("Go", "home")),
        (csv.QUOTE_MINIMAL, make_rows("Go", '"')),
        (csv.QUOTE_MINIMAL, make_rows('צה"ל')),
        (csv.QUOTE_MINIMAL, make_rows("Go", misc='Gloss="go"')),
    ],
)
def test_csv_quoted_table_is_rejected(quoting, table):
    csv.writer(text := io.StringIO(), delimiter="\t", quoting=quoting).writerows(table)
    with pytest.raises(pp.InputError, match=r"a spreadsheet has put .* in quotes"):
        list(pp.read(io.StringIO('# text = Go "\n' + text.getvalue())))


@pytest.mark.parametrize("form", ['","', '"1,000"', '";"'])
def test_quoted_separator_is_reported_once_per_sentence(form):
    with pytest.raises(pp.InputError, match=r"^the open file, line 2: a spreadsheet[^\n]*$"):
        list(pp.read(io.StringIO(format_unquoted(make_rows("a", form, form)))))


def test_quoted_malttab_is_rejected():
    with pytest.raises(pp.InputError, match="a spreadsheet"):
        list(pp.read(io.StringIO('"Go"\t"VB"\t0\t"ROOT"\n'), format="malttab"))


@pytest.mark.parametrize(
    ("comment", "table"),
    [
        ("", make_rows('"', "Go", '"', xpos='"')),
        ("", make_rows('""', '"""', xpos="''")),
        ("", make_rows('"quoted"', '"Hello,"', '"_"')),
        ("", make_rows('צה"ל', '"Go', 'home"')),
        ("", make_rows("a", misc='Gloss="a,b"|Quote="')),
        ("", make_rows("a", misc='"quoted"')),
        ("", make_rows('"', '","')),
        ('# text = a","b\n', make_rows("a", '","', "b")),
    ],
)
def test_literal_quotation_marks_are_preserved(comment, table):
    (sentence,) = pp.read(io.StringIO(comment + format_unquoted(table)))
    assert [word["form"] for word in sentence] == [row[1] for row in table]
