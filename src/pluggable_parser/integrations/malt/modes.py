"""The MaltParser modes (`-m`) that do not map directly to a `pparse` command."""

import logging
import shlex
import zipfile
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from pluggable_parser.core.files import check_output_path, name_storage_errors
from pluggable_parser.errors import InputError, ModelError, UserError
from pluggable_parser.integrations.malt.marked_labels import (
    deprojectivize_treebank,
    projectivize_treebank,
)
from pluggable_parser.integrations.malt.output_formats import open_converted_output
from pluggable_parser.integrations.malt.request import MaltArguments
from pluggable_parser.integrations.malt.translation import ENCODINGS, build_reading_arguments
from pluggable_parser.pipeline.loading import load
from pluggable_parser.pipeline.storage.model_file import MALTPARSER_MODEL_MESSAGE
from pluggable_parser.pipeline.storage.provenance import check_not_training_file
from pluggable_parser.treebank.corpus import Annotation, Arcs, Treebank
from pluggable_parser.treebank.formats.reader import read_chunks
from pluggable_parser.treebank.formats.writer import render_chunk
from pluggable_parser.treebank.validation import (
    find_input_problems,
    find_invalid_heads,
    format_problems,
)

logger = logging.getLogger(__name__)


def locate_trained_model(request: MaltArguments) -> Path:
    """Return the model path of `request`. Raise `ModelError` if only an `.mco` file exists."""
    model = request.get_model_path()
    if not model.exists() and (malt_model := model.with_suffix(".mco")).exists():
        raise ModelError(f"{malt_model}: {MALTPARSER_MODEL_MESSAGE}")
    return model


def log_equivalent_command(request: MaltArguments, *command: object) -> None:
    """Log the unused options, and the `pparse` `command` that is equivalent to `request`."""
    request.log_unused_options()
    logger.info("The same as: %s", shlex.join(["pparse", *map(str, command)]))


def store_output_charset(model: Path, charset: str) -> None:
    """Record `charset` in `model` as the default of `-oc`, unless it is UTF-8."""
    if charset not in ("", "utf-8"):
        parser = load(model)
        replace(parser, training={**parser.training, "malt_output_charset": charset}).save(model)
        logger.info("-oc %s is stored in the model, for `pparse malt -m parse`.", charset)


def run_parse_mode(request: MaltArguments, progress: bool, trusted: Collection[str]) -> None:
    """Run `-m parse` for `request`. `-if`, `-ic` and `-oc` default to those of `-m learn`."""
    parser = load(model := locate_trained_model(request), trusted=trusted)
    source, output = request.consume_option("i", "-"), request.get_output_path()
    training_config = parser.training["config"]
    input_format = request.get_data_format("if") or training_config.get("format", "conll")
    reader_format = "malttab" if input_format == "malttab" else "conll"
    charset = request.get_charset("ic") or training_config.get("encoding", "utf-8")
    output_format = _get_output_format(request, input_format)
    output_charset = request.get_charset("oc", parser.training.get("malt_output_charset", "utf-8"))
    arguments = build_reading_arguments(reader_format, charset)
    arguments += [part for name in trusted for part in ("--trust", name)]
    log_equivalent_command(request, "parse", model, source, "-o", output, *arguments)
    check_output_path(output, [model, *trusted])
    if not output_format and output_charset == "utf-8":
        parser.parse_file(source, output, format=reader_format, encoding=charset, progress=progress)
        return
    logger.info("That command writes the input's columns in UTF-8; this one applies -of and -oc.")
    check_not_training_file(output, parser.training)
    with open_converted_output(output, output_format, output_charset, input_format) as converter:
        parser.parse_file(
            source, converter, format=reader_format, encoding=charset, progress=progress
        )


def unpack_model(request: MaltArguments, trusted: Collection[str]) -> None:
    """Validate the model of `request`, and extract it into a directory of the same name."""
    load(model := locate_trained_model(request), trusted=trusted)
    request.log_unused_options()
    if (directory := model.with_suffix("")).exists():
        raise UserError(f"{directory} already exists; move or delete it")
    with zipfile.ZipFile(model) as archive, name_storage_errors(directory):
        archive.extractall(directory)


def transform_treebank(request: MaltArguments, mode: str) -> None:
    """Run `mode` (`proj`, `deproj` or `convert`) for `request`. No model is needed."""
    transforms: dict[str, Callable[[Treebank], Arcs]] = {
        "deproj": deprojectivize_treebank,
        "convert": _get_validated_arcs,
    }
    if mode == "proj":
        encoding = request.get_choice("pp", ENCODINGS, "none")
        transforms[mode] = lambda trees: projectivize_treebank(trees, encoding)
    source, output = request.consume_option("i", "-"), request.get_output_path()
    input_format = request.get_data_format("if")
    reader_options = (
        "malttab" if input_format == "malttab" else "conll",
        request.get_charset("ic") or "utf-8",
    )
    writer_options = _get_output_format(request, input_format), request.get_charset("oc")
    request.log_unused_options()
    with open_converted_output(output, *writer_options, input_format) as converter:
        for chunk in read_chunks(source, *reader_options):
            arcs = transforms[mode](chunk.to_treebank(["deprel"]))
            converter.write(
                render_chunk(
                    chunk,
                    Annotation(
                        {}, arcs, None, {"head": np.full(len(arcs.heads), mode == "convert")}
                    ),
                )
            )


def _get_output_format(request: MaltArguments, input_format: str) -> str:
    """Return the output format of `request`, or "" to preserve the input's columns."""
    return request.get_data_format("of") or ("malttab" if input_format == "malttab" else "")


def _get_validated_arcs(trees: Treebank) -> Arcs:
    """Return the arcs of `trees` unchanged, or raise `InputError` if they are invalid."""
    if problems := find_input_problems(trees) or find_invalid_heads(trees):
        raise InputError(format_problems(problems))
    return Arcs(trees.heads, trees.columns["deprel"])
