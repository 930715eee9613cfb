"""Store a small model, with its expected parses, for each kind of model not yet stored.

The files of a released format version are never changed: they prove that old models still load.
"""

import io
import os
from pathlib import Path

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.classifiers import CLASSIFIERS
from pluggable_parser.integrations.malt.modes import store_output_charset
from pluggable_parser.pipeline.storage.model_file import FORMAT_VERSION
from pluggable_parser.pipeline.training import TRAINERS
from pluggable_parser.transitions import DEFAULT_SYSTEM, SYSTEMS

LAYER_NAMES = ["word", "tag", "char", "lstm", "decoder", "arc", "label"]
TINY_NETWORK = {f"{name}_size": 8 for name in LAYER_NAMES} | {
    "char_filters": 8,
    "decoder_input": 8,
    "layers": 1,
    "epochs": 30,
}


def store_model(path, output_charset="", **options):
    """Train with `options` and save to `path`, unless any format version has that file name."""
    if not any(Path().glob(f"v*/{path.name}")):
        parser = pp.train(sample.TRAIN, dev=sample.TEST, sentences=12, **options)
        parser.save(path)
        store_output_charset(path, output_charset)
        text = "".join(sentence.serialize() for sentence in list(pp.read(sample.TEST))[:4])
        parser.parse_file(io.StringIO(text), path.with_suffix(".conllu"), confidence=True)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    output_directory = Path(f"v{FORMAT_VERSION}")
    output_directory.mkdir(exist_ok=True)
    learners = {
        CLASSIFIERS.make_reference(CLASSIFIERS.find_class(name))["name"]
        for name in CLASSIFIERS.built_in
    }
    for name in [*learners, *TRAINERS]:
        settings = TINY_NETWORK if name == "pointer" else {}
        store_model(output_directory / f"{name}.pparse", classifier=name, settings=settings)
    for name in SYSTEMS.built_in.keys() - {DEFAULT_SYSTEM}:
        store_model(output_directory / f"{name}.pparse", system=name)
    store_model(output_directory / "normalizing-pipeline.pparse", pipeline=True, features="fast")
    store_model(output_directory / "skops-plug-in.pparse", classifier="./voting.py:Voting")
    store_model(output_directory / "malt-xml.pparse", features="malt.xml")
    store_model(output_directory / "malt-output-charset.pparse", "iso8859-1", features="malt.xml")
    pointer = {"classifier": "pointer", "settings": TINY_NETWORK}
    store_model(output_directory / "top-down.pparse", system="top-down", **pointer)
    store_model(output_directory / "pipeline.pparse", pipeline=True)
    store_model(
        output_directory / "fast-pipeline.pparse",
        pipeline=True,
        features="fast",
        vectors="words.vec",
    )
    store_model(output_directory / "pointer-pipeline.pparse", pipeline=True, **pointer)
    pointer["settings"] = TINY_NETWORK | {"vectors": "words.vec", "pretrained_size": 4}
    store_model(output_directory / "word-vectors.pparse", **pointer)
