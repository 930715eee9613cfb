"""The commands of MaltParser 1.9.2's user guide, run on the sample treebank."""

import logging
import random
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from trees import get_arcs, get_heads, is_projective

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.cli import pparse
from pluggable_parser.features.malt_xml import ALGORITHMS
from pluggable_parser.integrations.malt import modes
from pluggable_parser.integrations.malt.request import MaltArguments
from pluggable_parser.integrations.malt.translation import build_training_arguments
from pluggable_parser.transitions import SYSTEM_ALIASES
from pluggable_parser.treebank.formats import streams

OPTION_FILE = """<experiment><optioncontainer>
<optiongroup groupname="config">
<option name="name" value="example1"/><option name="flowchart" value="learn"/></optiongroup>
<optiongroup groupname="singlemalt">
<option name="parsing_algorithm" value="nivrestandard"/></optiongroup>
<optiongroup groupname="input"><option name="infile" value="train.conll"/></optiongroup>
<optiongroup groupname="nivre"><option name="allow_root" value="false"/></optiongroup>
</optioncontainer></experiment>"""
FEATURES = "".join(
    f"<feature>InputColumn({column}, {word})</feature>"
    for column in ("CPOSTAG", "FORM")
    for word in ("Stack[0]", "Stack[1]", "Lookahead[0]")
)
PLUS_NAMES = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "MY:NE", "MY:CHUNK", "HEAD", "DEPREL"]
PLUS_WORDS = [
    dict(zip(PLUS_NAMES, row.split(), strict=True))
    for row in ("1 Dogs dog NOUN NNS _ O B-NP 2 nsubj", "2 bark bark VERB VBP _ O B-VP 0 root")
]
TEN_COLUMNS = (
    "1\tDogs\tdog\tNOUN\tNNS\t_\t2\tnsubj\t_\t_\n2\tbark\tbark\tVERB\tVBP\t_\t0\troot\t_\t_\n\n"
)
EXPECTED_OUTPUTS = {
    "conllx": TEN_COLUMNS,
    "conllu": TEN_COLUMNS,
    "malttab": "Dogs\tNNS\t2\tnsubj\nbark\tVBP\t0\troot\n\n",
}


@pytest.fixture
def malt(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "pluggable_parser")
    shutil.copy(sample.TRAIN, "train.conll")
    shutil.copy(sample.TEST, "test.conll")
    Path("swap.xml").write_text(f"<featuremodel name='stacklazy'>{FEATURES}</featuremodel>")

    def run(line, command="malt"):
        caplog.clear()
        arguments = [command, *shlex.split(line)]
        result = CliRunner().invoke(pparse, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output + caplog.text

    return run


def test_usage_lists_modes(malt):
    assert "-m learn|parse" in malt("") and "-m learn|parse" in malt("-h")


def test_learn_mode_writes_model_usable_by_parse_info_and_unpack(malt):
    malt("-c test -i train.conll -m learn")
    malt("-c test -i test.conll -o out.conll -m parse")
    assert pp.evaluate("test.conll", "out.conll").las > 80
    assert "arc-eager" in malt("-c test -m info")
    malt("-c test -m unpack")
    assert Path("test/manifest.json").exists()


def test_option_files_and_long_names_match_short_flags(malt):
    Path("options.xml").write_text(OPTION_FILE)
    assert malt("-f options.xml").count("-nr (allow_root)") == 1
    option_file_model = Path("example1.pparse").read_bytes()
    for line in (
        "-c example1 -m learn -i train.conll -a nivrestandard -ne false -nr false",
        "--config-name=example1 --flowchart=learn --infile=train.conll "
        "--parsing_algorithm=NivreStandard",
    ):
        malt(line)
        assert Path("example1.pparse").read_bytes() == option_file_model
    malt("-f options.xml -a nivreeager")
    assert pp.load("example1.pparse").info["system"] == "arc-eager"
    malt("-c example1 -m parse -i test.conll -o out1.conll")


@pytest.mark.parametrize(
    "options",
    [
        "-a stacklazy -l liblinear -llo -s_4_-c_0.1 -d CPOSTAG -s Stack[0] -T 100 -F swap.xml",
        "-a stackeager -F swap.xml -gds T.TRANS#A.DEPREL",
        "-l libsvm -lo -s_0_-t_1_-d_2_-g_0.2_-c_1_-r_0_-e_1.0 -d CPOSTAG -s Input[0] -pp head",
    ],
)
def test_logged_command_trains_identical_model(malt, options):
    Path("output").mkdir()
    output = malt(f"-w output -c mini -i train.conll -m learn {options}")
    model = Path("output/mini.pparse").read_bytes()
    malt(output.partition("The same as: pparse train ")[2].splitlines()[0], "train")
    assert Path("output/mini.pparse").read_bytes() == model
    malt("-w output -c mini.mco -i test.conll -o out.conll")
    assert pp.evaluate("test.conll", "out.conll").las > 55


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_algorithm_maps_to_a_transition_system(malt, algorithm):
    malt(f"-c m -m learn -i test.conll -a {algorithm}")
    assert pp.load("m.pparse").info["system"] == SYSTEM_ALIASES.get(algorithm, algorithm)


@pytest.mark.parametrize("encoding", ["none", "baseline", "head", "path", "head+path"])
def test_deproj_inverts_proj(malt, encoding):
    malt(f"-c pproj -m proj -i train.conll -o lifted.conll -pp {encoding}")
    malt("-c pproj -m deproj -i lifted.conll -o restored.conll")
    lifted_trees, restored_trees, gold = (
        list(pp.read(f"{name}.conll")) for name in ("lifted", "restored", "train")
    )
    assert len(lifted_trees) == len(gold)
    assert all(is_projective(get_heads(tree)) for tree in lifted_trees) == (encoding != "none")
    assert (get_arcs(restored_trees) == get_arcs(gold)) == (encoding != "baseline")


def test_label_markers_match_maltparser(malt):
    words = [("What", 3, "obj"), ("try", 0, "root"), ("do", 2, "xcomp")]
    Path("in").write_text("".join(f"{form}\tX\t{head}\t{label}\n" for form, head, label in words))
    for encoding, labels in {"head": "obj|xcomp root xcomp", "path": "obj| root xcomp%"}.items():
        malt(f"-m proj -pp {encoding} -if malttab -i in -o out")
        assert Path("out").read_text().split()[3::4] == labels.split()


def test_formats_and_charsets_are_converted_and_stored(malt):
    Path("in").write_text(
        "# c\n1-2\tà"
        + "\t_" * 8
        + "\n1\tà\t_\tX\t_\t_\t0\tr\t_\tA=b\n2\tb\t_\tX\tY\t_\t1\td\t_\t_\n"
    )
    malt("-m convert -i in -if conllu -o x -of conllx")
    assert Path("x").read_text() == "1\tà\t_\tX\t_\t_\t0\tr\t_\t_\n2\tb\t_\tX\tY\t_\t1\td\t_\t_\n\n"
    malt("-m convert -i in -o tab -of malttab -oc ISO8859_1")
    assert Path("tab").read_bytes() == b"\xe0\tX\t0\tr\nb\tY\t1\td\n\n"
    malt("-m learn -c m -i tab -if malttab -ic ISO-8859-1")
    malt("-c m -i tab -o out")  # the format and the charset are stored in the model
    assert Path("out").read_text() == "à\tX\t0\tr\nb\tY\t1\td\n\n"


def format_plus_table(column_names):
    """Return the rows of `PLUS_WORDS` with these columns, without a header."""
    return "".join("\t".join(map(word.get, column_names)) + "\n" for word in PLUS_WORDS) + "\n"


def format_plus_header(column_names):
    return f"# global.columns = {' '.join(column_names)}\n"


@pytest.mark.parametrize("data_format", EXPECTED_OUTPUTS)
@pytest.mark.parametrize("flow", ["convert", "proj -pp head", "deproj", "parse"])
def test_output_format_selects_conllu_plus_columns_by_name(
    malt, parser, monkeypatch, flow, data_format
):
    parser.save("m.pparse")
    monkeypatch.setattr(streams, "BLOCK_BYTES", 500)  # most chunks have no header
    sentence_count, generator = 12, random.Random(0)
    layouts = [PLUS_NAMES, ["FORM", "UPOS", "LEMMA", "XPOS", "DEPREL", "HEAD"]]
    layouts += [generator.sample(PLUS_NAMES, len(PLUS_NAMES)) for _ in range(3)]
    if flow == "parse":
        layouts.append(["ID", "FORM", "LEMMA", "UPOS", "XPOS", "MY:NE"])
    Path("in").write_text(
        "".join(
            format_plus_header(names) + format_plus_table(names) * sentence_count
            for names in layouts
        )
    )
    for input_option in "", "-if conllx", "-if conllu":
        malt(f"-c m -m {flow} -i in -o out -of {data_format} {input_option}")
        expected = EXPECTED_OUTPUTS[data_format] * sentence_count * len(layouts)
        assert Path("out").read_text() == expected


def test_columns_are_preserved_without_a_format_change(malt):
    plus_text = format_plus_header(PLUS_NAMES) + format_plus_table(PLUS_NAMES)
    conllx_text = "1\tYes\t_\tX\t_\t_\t0\troot\t0\troot\n\n"
    for text, options in (plus_text, "-oc latin1"), (conllx_text, "-if conllx -of conllx"):
        Path("in").write_text(text)
        malt(f"-m convert -i in -o out {options}")
        assert Path("out").read_text() == text


def test_output_charset_passed_to_learn_is_the_default_of_parse(malt):
    assert "Not needed" not in malt("-c m -m learn -i test.conll -oc ISO-8859-1")
    Path("in").write_text("1\tà\t_\tNOUN\t_\t_\t_\t_\t_\t_\n\n")
    expected = "1\tà\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"
    shutil.copy(Path(__file__).parents[2] / "models/v3/malt-output-charset.pparse", "stored.pparse")
    for options, charset in ("m", "latin1"), ("stored", "latin1"), ("m -oc UTF-8", "utf-8"):
        malt(f"-i in -o out -c {options}")
        assert Path("out").read_bytes() == expected.encode(charset)
    malt("m.pparse in -o out", "parse")
    assert Path("out").read_bytes() == expected.encode()


def test_unknown_output_charset_is_rejected_before_training(malt):
    with pytest.raises(pp.UserError, match=r"-oc \(charset\).*'nope'"):
        malt("-c m -m learn -i test.conll -oc nope")
    assert not Path("m.pparse").exists()


def test_mco_model_is_rejected_and_not_overwritten(malt):
    with zipfile.ZipFile("old.mco", "w") as archive:
        archive.writestr("old/savedoptions.sop", "")
    original_content = Path("old.mco").read_bytes()
    for load_model in lambda: malt("-c old -i test.conll"), lambda: pp.load("old.mco"):
        with pytest.raises(pp.ModelError, match="Train again"):
            load_model()
    malt("-c old -m learn -i test.conll")
    with pytest.raises(pp.UserError, match="not a model"):
        malt("test.conll -o old.mco", "train")
    assert Path("old.mco").read_bytes() == original_content


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-fp propagation.xml", r"-fp \(propagation\) is not supported"),
        ("-up true", "--keep-arcs"),
        ("-pacy false", "acyclicity"),
        ("-lo -s_4_-B_1", "takes no -B 1"),
        ("-l libsvm -lo -s_1", "takes no -s 1"),
        ("-if mine.xml", "the formats are"),
        ("-F old.par", "specify an XML file"),
        ("-d POSTAG", "together"),
        ("-a stackattardi", "Valid names: nivreeager"),
        ("--format=conllu", "--input-format or --output-format"),
        ("-zz 1", "unknown option '-zz'"),
        ("-i", "requires a value"),
    ],
)
def test_errors_name_the_unsupported_option(line, message):
    with pytest.raises(pp.UserError, match=message):
        build_training_arguments(MaltArguments(["-c", "m", *line.split()]))


def test_omitted_learner_options_use_maltparser_defaults():
    command = " ".join(build_training_arguments(MaltArguments(["-c", "m", "-lo", "-s_0"])))
    assert command.endswith("--classifier logistic --set solver=0 --set C=0.1 --set tolerance=0.1")


@pytest.mark.parametrize("output", ["m.mco", "m.pparse", "options.xml"])
def test_model_and_option_files_are_not_overwritten(malt, output):
    Path(output).write_text(OPTION_FILE)
    with pytest.raises(pp.UserError, match="choose another"):
        modes.transform_treebank(
            MaltArguments(["-f", output, "-i", "test.conll", "-o", output]), "convert"
        )
    assert Path(output).read_text() == OPTION_FILE
