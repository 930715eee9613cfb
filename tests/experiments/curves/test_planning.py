"""Grid planning, option validation and cache keys. These tests train no models."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.linear_model import SGDClassifier

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.experiments.curves.experiment_file import read_design
from pluggable_parser.experiments.runner.design import ExperimentDesign
from pluggable_parser.experiments.runner.runs import plan_runs
from pluggable_parser.experiments.runner.setups import make_setups
from pluggable_parser.experiments.runner.splits import read_splits

FULL_SIZE = len(list(pp.read(sample.TRAIN)))
EXPERIMENTS_DIRECTORY = Path(__file__).parents[3] / "experiments"
TAGGER_SPEC = 'guesses = ["word.form"]'


def plan_grid(treebanks=sample.TRAIN, **choices):
    design = ExperimentDesign.from_options(
        {"treebanks": treebanks, "test": sample.TEST, "sizes": [10], **choices}
    )
    return plan_runs(design, read_splits(design), make_setups(design))


def get_setup_names(**choices):
    return [
        setup.names
        for setup in make_setups(
            ExperimentDesign.from_options({"treebanks": sample.TRAIN, **choices})
        )
    ]


def test_full_training_set_is_the_last_size():
    def get_sizes(**choices):
        return [run.sentence_count for run in plan_grid(**choices)]

    assert get_sizes(sizes=None, step=60) == [*range(60, FULL_SIZE, 60), FULL_SIZE]
    assert get_sizes(sizes=[30, 10, 30, FULL_SIZE, 9999]) == [10, 30, FULL_SIZE]
    assert len(get_sizes(sizes=None)) == 5
    assert get_sizes(classifiers={"classifier": "knn", "max_sentences": 25}) == [10, 25]


def test_grid_is_the_cartesian_product():
    runs = plan_grid(systems=["swap", "arc-eager"], features=["default", "compact"], seeds=3)
    assert len({run.cache_key for run in runs}) == len(runs) == 2 * 2 * 2 * 3


def test_classifiers_share_compact_spec_if_one_requires_it():
    def get_spec_names(*classifiers, **choices):
        return [spec for *_, spec in get_setup_names(classifiers=classifiers, **choices)]

    assert get_spec_names("linearsvm", "logistic") == ["default", "default"]
    assert get_spec_names("linearsvm", "naivebayes") == ["compact", "compact"]
    assert get_spec_names("linearsvm", "naivebayes", features="malt") == ["malt", "malt"]
    classifier_with_spec = {"classifier": "naivebayes", "features": "compact"}
    assert get_spec_names("linearsvm", classifier_with_spec) == ["default", "compact"]


def test_pointer_network_uses_only_supported_systems():
    assert get_setup_names(classifiers=["linearsvm", "pointer"], systems=["swap", "top-down"]) == [
        ("linearsvm", "swap", "default"),
        ("pointer", "top-down", ""),
    ]


def test_equal_labels_are_disambiguated_and_duplicates_dropped():
    setup_names = get_setup_names(
        classifiers=[SGDClassifier(), SGDClassifier(alpha=1), SGDClassifier()]
    )
    assert [name for name, *_ in setup_names] == [
        "SGDClassifier alpha=0.0001",
        "SGDClassifier alpha=1",
    ]


def test_prefixed_setting_applies_to_one_classifier():
    design = ExperimentDesign.from_options(
        {"treebanks": sample.TRAIN, "classifiers": ["linearsvm", "knn"], "settings": {"knn.k": 7}}
    )
    assert make_setups(design)[1].display_settings["k"] == 7


def test_folds_hold_out_every_sentence_once():
    splits = read_splits(ExperimentDesign.from_options({"treebanks": sample.TRAIN, "folds": 7}))
    all_line_numbers = sorted(line for split in splits for line in split.data.test.line_numbers)
    assert len(set(all_line_numbers)) == len(all_line_numbers)
    for split in splits:
        assert (
            sorted([*split.data.train.line_numbers, *split.data.test.line_numbers])
            == all_line_numbers
        )
    runs = plan_grid(test=None, folds=7)
    assert {run.sentence_count for run in runs if run.size > 10} == {
        len(split.data.train) for split in splits
    }


@pytest.mark.parametrize(
    "change",
    [
        {"treebanks": sample.TEST},
        {"test": sample.TRAIN},
        {"settings": {"C": 0.5}},
        {"classifiers": "logistic"},
        {"systems": "arc-standard"},
        {"features": "malt"},
        {"columns": "form,upos"},
        {"order": "file"},
        {"seeds": [1]},
        {"scheme": "conllx"},
        {"pseudo_projective": "none"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_changed_option_changes_cache_key(change):
    assert plan_grid(**change)[0].cache_key != plan_grid()[0].cache_key


def test_edited_spec_or_plugin_changes_cache_key(tmp_path, plugin_file):
    spec = tmp_path / "spec.toml"

    def get_cache_key():
        return plan_grid(features=spec, classifiers=f"{plugin_file}:MajorityClassifier")[
            0
        ].cache_key

    spec.write_text('templates = ["s0.upos"]')
    first_key = get_cache_key()
    spec.write_text('templates = ["s0.upos"]  # the same')
    assert get_cache_key() == first_key
    spec.write_text('templates = ["b0.upos"]')
    second_key = get_cache_key()
    plugin_file.write_text(plugin_file.read_text().replace("argmax", "argmin"))
    assert len({first_key, second_key, get_cache_key()}) == 3


def test_edited_class_without_source_file_changes_cache_key():
    def get_cache_key(answer):
        namespace = {"__name__": "__main__"}
        exec(f"class C:\n def fit(s, X, y): pass\n def predict(s, X): return {answer}", namespace)
        return plan_grid(classifiers=namespace["C"])[0].cache_key

    assert get_cache_key(0) == get_cache_key(0) != get_cache_key(1)


def test_cache_key_is_independent_of_process_and_file_path(tmp_path):
    compressed_copy = tmp_path / "moved.conllu.gz"
    compressed_copy.write_bytes(gzip.compress(Path(sample.TRAIN).read_bytes()))
    code = (
        "import runpy, sys; plan = runpy.run_path(sys.argv[1])['plan_grid'];"
        "print(plan(sys.argv[2], sizes=[10, 20], timeout=9)[0].cache_key)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, __file__, compressed_copy], text=True
    )
    assert output.strip() == plan_grid()[0].cache_key


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"classifers": "knn"}, "Did you mean 'classifiers'"),
        ({"classifiers": "linearsmv"}, "Did you mean 'linearsvm'"),
        ({"classifiers": [{"classifier": "knn", "setings": {}}]}, "Did you mean 'settings'"),
        ({"classifiers": ["knn", "tree"], "settings": {"k": 1}}, "NAME.KEY=VALUE"),
        ({"settings": {"knn.k": 1}}, "unknown classifier 'knn'"),
        ({"systems": "swap", "features": "malt"}, "unknown feature spec"),
        ({"systems": 3}, "systems must be a name"),
        ({"step": 0}, "step must be"),
        ({"step": 5, "sizes": [5]}, "not both"),
        ({"sizes": [0]}, "sizes must be"),
        ({"seeds": []}, "`seeds` is missing or empty"),
        ({"timeout": -1}, "timeout must be"),
        ({"jobs": 0}, "jobs must be"),
        ({"test": None}, "--folds"),
        ({"folds": 2}, "not both"),
        ({"test": None, "folds": 9999}, "--folds is 9,999"),
        ({"test": [sample.TEST] * 2}, "once for each treebank"),
        ({"data": "."}, "experiment file"),
    ],
)
def test_invalid_options_are_rejected_before_writing_output(tmp_path, choices, message):
    with pytest.raises(pp.UserError, match=message):
        pp.learning_curve(sample.TRAIN, output=tmp_path / "out", **{"test": sample.TEST, **choices})
    assert not (tmp_path / "out").exists()


def test_unrelated_results_file_is_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("existing")
    with pytest.raises(pp.UserError, match="this command did not create"):
        pp.learning_curve(sample.TRAIN, test=sample.TEST, output=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "existing"


def test_experiment_file_resolves_paths_and_accepts_overrides(tmp_path, plugin_file):
    (tmp_path / "spec.toml").write_text('templates = ["s0.upos"]')
    file = tmp_path / "study.toml"
    file.write_text(
        'step = 50\nfeatures = "spec.toml"\nclassifiers = ["learners.py:MajorityClassifier"]\n'
        'treebanks = [{ name = "en", train = "train.conllu", test = "test.conllu" }]'
    )
    design = read_design(file, Path(sample.TRAIN).parent, {"sizes": [7]})
    assert make_setups(design)[0].names == (
        "learners.py:MajorityClassifier",
        "arc-eager",
        "spec.toml",
    )
    assert [(split.treebank, split.sizes) for split in read_splits(design)] == [
        ("en", [7, FULL_SIZE])
    ]


@pytest.mark.parametrize(
    "text", ["step = ", "treebanks = 3", "treebanks = [{}]", "treebanks = 'a'\norder = []", ""]
)
def test_error_names_the_invalid_experiment_file(tmp_path, text):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(pp.UserError, match=r"study\.toml"):
        pp.learning_curve(tmp_path / "study.toml")


def test_rudnick_experiment_file_has_valid_settings():
    assert len(make_setups(read_design(EXPERIMENTS_DIRECTORY / "rudnick-2012.toml", None, {}))) == 9


def test_equal_system_and_spec_filenames_are_prefixed_with_directories(tmp_path):
    for version, base in (("v1", "arc_eager.ArcEager"), ("v2", "arc_standard.ArcStandard")):
        (tmp_path / version).mkdir()
        (tmp_path / version / "spec.toml").write_text('templates = ["s0.upos"]')
        (tmp_path / version / "mine.py").write_text(
            "from pluggable_parser.transitions import arc_eager, arc_standard\n"
            f"class Mine({base}): pass"
        )
    systems = [f"{tmp_path}/{version}/mine.py:Mine" for version in ("v1", "v2")]
    assert [name for _, name, _ in get_setup_names(systems=systems)] == [
        "v1/mine.py:Mine",
        "v2/mine.py:Mine",
    ]
    specs = [tmp_path / version / "spec.toml" for version in ("v1", "v2")]
    assert [name for *_, name in get_setup_names(features=specs)] == [
        "v1/spec.toml",
        "v2/spec.toml",
    ]


@pytest.mark.parametrize(
    ("classifier", "settings"),
    [
        ("pointer", {"vectors": "data/inner/words.vec"}),
        ("pointer", {"encoder": "data"}),
        ("learners.py:SourceClassifier", {"source": {"lists": [Path("data/inner/words.vec")]}}),
        ("split", {"classifier": "learners.py:SourceClassifier", "settings": {"source": "data"}}),
        ("split", {"classifier": "./learners.py:MajorityClassifier"}),
    ],
)
def test_changed_file_in_setting_changes_cache_key(plugin_file, monkeypatch, classifier, settings):
    monkeypatch.chdir(plugin_file.parent)
    monkeypatch.setattr(
        "pluggable_parser.stages.neural.training.trainer.require_encoder", lambda *_, **__: None
    )
    Path("data/inner").mkdir(parents=True)
    Path("data/inner/words.vec").write_text("dog 1 2")
    changed_file = (
        plugin_file if "MajorityClassifier" in str(settings) else Path("data/inner/words.vec")
    )

    def get_cache_key():
        return plan_grid(classifiers=classifier, settings=settings)[0].cache_key

    first_key = get_cache_key()
    assert get_cache_key() == first_key
    changed_file.write_text(changed_file.read_text() + "\n")
    assert get_cache_key() != first_key


@pytest.mark.parametrize(
    ("classifier", "settings"),
    [
        ("knn", {"voting": "majority"}),
        ("learners.py:SourceClassifier", {"source": "."}),
        ("learners.py:SourceClassifier", {"source": "out"}),
    ],
)
def test_string_equal_to_directory_name_is_not_a_dependency(
    plugin_file, monkeypatch, classifier, settings
):
    monkeypatch.chdir(plugin_file.parent)
    first_key = plan_grid(classifiers=classifier, settings=settings)[0].cache_key
    for directory in ("majority", "out/pparse-runs"):
        Path(directory).mkdir(parents=True)
        Path(directory, "new").touch()
    assert plan_grid(classifiers=classifier, settings=settings)[0].cache_key == first_key


@pytest.mark.parametrize("role", ["treebanks", "test", "features", "setting", "plug-in", "study"])
def test_inputs_are_not_overwritten(tmp_path, plugin_file, role):
    (tmp_path / "out/pparse-runs").mkdir(parents=True)
    study, spec = tmp_path / "study.toml", tmp_path / "spec.toml"
    study.write_text("treebanks = 'train.conllu'")
    spec.write_text('templates = ["s0.upos"]')
    inputs = {"study": study, "features": spec, "plug-in": plugin_file}
    for name, file in (("treebanks", "train.conllu"), ("test", "gold"), ("setting", "list")):
        inputs[name] = tmp_path / file
        inputs[name].write_bytes(sample.TEST.read_bytes())
    (tmp_path / "out/tables.md").symlink_to(inputs[role])
    with pytest.raises(pp.UserError, match=r"tables\.md is an input"):
        pp.learning_curve(
            study,
            test=inputs["test"],
            features=spec,
            classifiers=f"{plugin_file}:SourceClassifier",
            settings={"source": inputs["setting"]},
            output=tmp_path / "out",
        )


def get_pipeline_cache_key(**choices):
    return plan_grid(**{"pipeline": True, **choices})[0].cache_key


def test_changed_tagger_changes_cache_key(tmp_path, plugin_file):
    spec, paragraph_file = tmp_path / "tagger.toml", tmp_path / "spaced.conllu"
    spec.write_text(TAGGER_SPEC)
    paragraph_file.write_text(sample.TEST.read_text().replace("# sent_id", "# newpar\n# sent_id"))
    choices = [
        {},
        {"pipeline": False},
        {"test": paragraph_file},
        {"settings": {"tagger.C": 2}},
        {"tagger": "tree"},
        {"tagger": SGDClassifier()},
        {"tagger": SGDClassifier(alpha=1)},
        {"tagger": f"{plugin_file}:MajorityClassifier"},
        {"tagger_features": spec},
    ]
    keys = [get_pipeline_cache_key(**options) for options in choices]
    assert len(set(keys)) == len(keys) and keys == [
        get_pipeline_cache_key(**options) for options in choices
    ]
    assert get_pipeline_cache_key(tagger="linearsvm") == keys[0]
    spec.write_text(TAGGER_SPEC.replace("form", "tags"))
    plugin_file.write_text(plugin_file.read_text() + "\n# edited")
    assert not {get_pipeline_cache_key(**options) for options in choices[-2:]} & set(keys)


def test_tagger_files_are_embedded_in_the_task(tmp_path, plugin_file):
    (spec := tmp_path / "tagger.toml").write_text(TAGGER_SPEC)
    run = plan_grid(
        pipeline=True, tagger=f"{plugin_file}:MajorityClassifier", tagger_features=spec
    )[0]
    assert set(run.setup.files) == {spec, plugin_file}
    assert run.task.choices["tagger"].content == plugin_file.read_bytes()
    assert run.task.choices["tagger_features"].content == spec.read_bytes()
