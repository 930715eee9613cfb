"""`pparse train`: train a model and save it."""

import contextlib
import logging
import re
import time
import zlib
from pathlib import Path
from typing import Any

import click

from pluggable_parser.cli import shared_options as options
from pluggable_parser.core.files import check_output_path, is_stream, reserve_unused_path
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.ud import is_ud_name


@click.command("train", epilog="Example: `pparse train en_ewt-ud-train.conllu -o en.pparse`")
@options.treebanks
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    help="The model file.  [default: an unused name, from the treebank and the classifier]",
)
@click.option("--dev", type=options.INPUT_PATH, help="Held-out trees to score the model on.")
@options.helper
@options.config
@options.add_field_options(TrainingConfig)
@options.jobs
@options.quiet
def command(
    treebanks: tuple[str, ...],
    output: str | None,
    dev: str | None,
    helper: tuple[str, ...],
    config: str | None,
    jobs: int | None,
    quiet: bool,
    **option_values: Any,
) -> None:
    """Train a parser, or with `--pipeline` a model for raw text, on one or more treebanks."""
    start_time = time.perf_counter()
    output = "/dev/stdout" if output == "-" else output
    training_config = TrainingConfig.from_options(config, **option_values)
    default_path = _make_default_path(treebanks[0], training_config)
    destination = output or default_path.with_suffix(".new")
    inputs = [*treebanks, *helper, *filter(None, [dev, config])]
    check_output_path(destination, inputs)  # before the slow imports

    from pluggable_parser.experiments.runner.dependencies import find_config_inputs
    from pluggable_parser.pipeline.storage.model_file import check_replaceable
    from pluggable_parser.pipeline.training import get_trainer_class, train

    # A model may be saved in its encoder's directory: `check_replaceable` protects the files there.
    inputs += [str(path) for path in find_config_inputs(training_config) if not Path(path).is_dir()]
    check_output_path(destination, inputs)
    if output:
        check_replaceable(output)
    checkpoint = Path(f"{output}.checkpoint")
    if output is None or is_stream(Path(output)):
        # Concurrent training runs in this directory may have the same default name.
        digest = zlib.crc32(repr([treebanks, helper, dev, training_config]).encode())
        checkpoint = Path(f"{default_path}.{digest:08x}.checkpoint")
    saves_checkpoints = get_trainer_class(training_config.classifier).saves_checkpoints
    if saves_checkpoints:
        check_output_path(checkpoint, inputs)
    parser = train(
        treebanks,
        config=training_config,
        dev=dev,
        helper=helper or None,
        jobs=jobs,
        checkpoint=checkpoint,
        progress=not quiet,
    )
    with (
        contextlib.nullcontext(Path(output))
        if output
        else reserve_unused_path(default_path) as path
    ):
        parser.save(path)
    if saves_checkpoints:
        checkpoint.unlink(missing_ok=True)  # after saving, so a failed save can be resumed
    elapsed_seconds = time.perf_counter() - start_time
    logging.getLogger(__name__).info("Saved %s after %.1f s.", path, elapsed_seconds)


def _make_default_path(treebank: str, config: TrainingConfig) -> Path:
    """Return a model path such as `train-linearsvm.pparse`."""
    if is_ud_name(treebank):
        from pluggable_parser.ud.references import parse_reference

        treebank = parse_reference(treebank).entry.name
    stem = "stdin" if treebank == "-" else Path(treebank).name.lstrip(".").partition(".")[0]
    classifier_name = re.sub(r"[^\w-]", "_", str(config.classifier).rpartition(":")[2].lower())
    suffix = "-pipeline" if config.pipeline else ""
    return Path(f"{stem}-{classifier_name}{suffix}.pparse")
