"""Translating MaltParser XML feature models into templates."""

import io
import tomllib

import pytest
from trees import format_conll

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.features.spec import infer_system_name, to_toml
from pluggable_parser.tools.explanation.oracle_states import describe_states


@pytest.fixture
def write_xml(tmp_path):
    def write_model(*features, name="mine"):
        body = "".join(f"<feature>{feature}</feature>" for feature in features)
        path = tmp_path / "model.xml"
        path.write_text(
            f'<featuremodels><featuremodel name="{name}">{body}</featuremodel></featuremodels>'
        )
        return str(path)

    return write_model


def convert_templates(path, system=None):
    return tomllib.loads(to_toml(path, system))["templates"]


@pytest.mark.parametrize(
    ("feature", "template"),
    [
        ("InputColumn(CPOSTAG, succ(head(Stack[1])))", "s1.head.next.upos"),
        ("OutputColumn(DEPREL, lsib(pred(Input[0])))", "b0.prev.lsib.deprel"),
        (
            "Merge(InputColumn(POSTAG, Stack[0]), Exists(rdep(Stack[0])))",
            "s0.xpos + s0.rdep.exists",
        ),
        (r"Split(InputColumn(FEATS, Input[0]),\|)", "b0.feats[*]"),
        ("Split(InputColumn(POSTAG, Input[0]), [,-])", "b0.xpos[*,-]"),
        ("Suffix(InputColumn(FORM, Input[0]), 4)", "b0.form.suffix4"),
        ("Prefix(InputColumn(LEMMA, Input[0]), 0)", "b0.lemma"),
        ("Distance(Stack[0], Input[0], 0|1|2|5)", "distance(s0, b0, 0|1|2|5)"),
        ("NumOf(Stack[0], ldeps, 0|1|2)", "s0.lvalency(0|1|2)"),
        ("InputArc(PHEAD, Stack[0], Input[0])", "phead_arc(s0, b0)"),
        ("InputArcDir(PHEAD, Stack[0])", "s0.phead_side"),
        ("OutputArc(HEAD, Stack[1], Stack[0])", "arc(s1, s0)"),
    ],
)
def test_feature_functions_are_translated(write_xml, feature, template):
    assert convert_templates(write_xml(feature)) == [template]


@pytest.mark.parametrize(
    ("system", "addresses", "expected"),
    [
        ("nivrestandard", "Stack[0] Stack[1] Input[0] Input[1]", "s1 s2 s0 b0"),
        ("arc-standard", "Stack[0] Input[0]", "s1 s0"),
        ("stackproj", "Stack[0] Stack[1] Lookahead[0]", "s0 s1 b0"),
        ("arc-standard", "Stack[0] Lookahead[1]", "s0 b1"),
        ("swap", "Stack[0] Input[0] Lookahead[1]", "s0 swapped0 ahead1"),
        (
            "covnonproj",
            "Left[1] Right[0] LeftContext[0] RightContext[1]",
            "s1 b0 lcontext0 rcontext1",
        ),
    ],
)
def test_address_translation_depends_on_algorithm(write_xml, system, addresses, expected):
    path = write_xml(*make_form_features(addresses))
    assert convert_templates(path, system) == [f"{address}.form" for address in expected.split()]


def make_form_features(addresses):
    return [f"InputColumn(FORM, {address})" for address in addresses.split()]


def test_rdep2_is_the_rightmost_dependent_and_null_for_the_root(write_xml):
    path = write_xml(*make_form_features("Stack[0] rdep(Stack[0]) rdep2(Stack[0])"))
    lines = describe_states(
        io.StringIO(format_conll([[0, 1, 1, 0, 4]])), system="stackproj", features=path
    )
    values = [line.split()[-1] for line in lines if line.startswith("    ")]
    state_values = [values[start : start + 3] for start in range(0, len(values), 3)]
    words_with_dependent = {word for word, rdep, _ in state_values if rdep != "(none)"}
    assert "(root)" in words_with_dependent and len(words_with_dependent) > 1
    for word, rdep, rdep2 in state_values:
        assert rdep2 == ("(none)" if word == "(root)" else rdep)


@pytest.mark.parametrize(
    ("name", "system", "address", "expected"),
    [
        ("nivreeager", "arc-eager", "Input[0]", "b0"),
        ("NivreStandard", "arc-standard", "Stack[0]", "s1"),
        ("stackprojective", "arc-standard", "Stack[0]", "s0"),
        ("stackswap", "swap", "Lookahead[0]", "ahead0"),
        ("covnonproj", "covington", "Right[0]", "b0"),
        ("mine", None, "Input[0]", "b0"),
    ],
)
def test_system_is_inferred_from_model_name(write_xml, name, system, address, expected):
    path = write_xml(*make_form_features(address), name=name)
    assert infer_system_name(path) == system
    assert to_toml(path, None).startswith(f"# For --system {system or 'arc-eager'}\n")
    assert convert_templates(path) == convert_templates(path, system) == [f"{expected}.form"]


@pytest.mark.parametrize("features", [None, "default", "stackproj.toml"])
def test_no_system_is_inferred_from_specs_without_an_algorithm_name(features):
    assert infer_system_name(features) is None


@pytest.mark.parametrize("system", [None, "arc-eager"])
def test_unsupported_algorithm_is_rejected(write_xml, system):
    with pytest.raises(pp.SpecError, match="stackattardi algorithm, which is not supported"):
        pp.train(
            sample.TRAIN,
            system=system,
            features=write_xml(*make_form_features("Stack[0]"), name="stackattardi"),
        )


@pytest.mark.parametrize(
    ("name", "addresses", "requested_system", "suggested_system"),
    [
        ("nivreeager", "Stack[0] Input[0]", "swap", "arc-eager"),
        ("nivrestandard", "Stack[0] Input[0]", "stackproj", "arc-standard"),
        ("stackprojective", "Stack[0] Lookahead[0]", "arc-eager", "arc-standard"),
        ("covnonproj", "Left[0] Right[0]", "swap", "covington"),
    ],
)
def test_system_with_incompatible_addresses_is_rejected(
    write_xml, name, addresses, requested_system, suggested_system
):
    path = write_xml(*make_form_features(addresses), name=name)
    with pytest.raises(pp.SpecError, match=f"Give --system {suggested_system}$"):
        convert_templates(path, requested_system)
    assert len(convert_templates(path, suggested_system)) == 2


def test_requested_system_overrides_model_name(write_xml, caplog):
    path = write_xml(*make_form_features("Input[0] Lookahead[0]"), name="nivreeager")
    assert convert_templates(path, "swap") == ["swapped0.form", "ahead0.form"]
    assert "named after nivreeager, but is read as stacklazy" in caplog.text


def test_a_conll_x_model_reads_the_tags_of_ud_data(write_xml):
    def train_and_parse(column):
        path = write_xml(*make_form_features("Stack[0]"), f"InputColumn({column}, Input[0])")
        return list(pp.train(sample.TRAIN, features=path).parse_all(sample.TEST))

    assert train_and_parse("POSTAG") == train_and_parse("UPOSTAG")


def test_the_converted_file_trains_the_same_parser(write_xml, tmp_path):
    words = ["Stack[0]", "Stack[1]", "Input[0]", "Lookahead[0]"]
    path = write_xml(*(f"InputColumn(UPOSTAG, {word})" for word in words), name="stackswap")
    (tmp_path / "mine.toml").write_text(to_toml(path, None))
    parsers = [
        pp.train(sample.TRAIN, system="swap", features=spec)
        for spec in (path, tmp_path / "mine.toml")
    ]
    assert list(parsers[0].parse_all(sample.TEST)) == list(parsers[1].parse_all(sample.TEST))


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("InputTable(CJ-POSTAG, Stack[0])", "'InputTable' is not supported"),
        ("InputColumn(FORM, Left[0])", "unknown nivreeager data structure 'Left'"),
        ("Exists(ldep2(Stack[0]))", "unknown address function 'ldep2'"),
        ("InputColumn(COLOUR, Stack[0])", "unknown column 'COLOUR'"),
        ("Split(InputColumn(FEATS, Stack[0]), a+)", "Split is supported at one character"),
        ("InputColumn(FORM, Stack[0]", "brackets do not match"),
        ("<", "not valid XML"),
    ],
)
def test_error_names_the_unsupported_construct(write_xml, feature, message):
    with pytest.raises(pp.SpecError, match=message):
        convert_templates(write_xml(feature))


def test_training_uses_the_inferred_system(tmp_path):
    feature = "<feature>InputColumn(CPOSTAG, Lookahead[0])</feature>"
    (file := tmp_path / "m.xml").write_text(
        f'<featuremodel name="stackproj">{feature}</featuremodel>'
    )
    assert pp.train(sample.TRAIN, features=file).info["system"] == "arc-standard"
