"""Write the best configuration, its spec, and a report of each change's gain."""

import base64
import os
from dataclasses import fields
from textwrap import shorten
from typing import Any

import tomli_w
from matplotlib.figure import Figure

from pluggable_parser.drawing.markup import create_template_environment
from pluggable_parser.errors import UserError
from pluggable_parser.experiments.runner.figures import (
    render_images,
    replace_unprintable,
    use_plot_style,
)
from pluggable_parser.experiments.runner.run_store import REPORT_FILENAME, RunStore
from pluggable_parser.experiments.tuning.tuning_result import TuningResult
from pluggable_parser.pipeline.storage.provenance import describe_training
from pluggable_parser.pipeline.training import make_trainer
from pluggable_parser.stages.options import TrainingConfig, from_toml_value, to_toml_value

BEST_CONFIG_FILENAME, SPEC_FILENAME = "best.toml", "spec.toml"
OUTPUT_FILENAMES = (
    BEST_CONFIG_FILENAME,
    SPEC_FILENAME,
    REPORT_FILENAME,
    "report.md",
    "gains.png",
    "gains.svg",
)

_MAX_LABEL_LENGTH = 45


def write_report(run_store: RunStore, result: TuningResult) -> None:
    """Write the files in `OUTPUT_FILENAMES` for `result` to `run_store`."""
    if result.config.features:
        run_store.write_file(SPEC_FILENAME, tomli_w.dumps(result.config.features))
    run_store.write_file(
        BEST_CONFIG_FILENAME, configuration := render_toml(result.config, run_store)
    )
    for extension, content in (images := _plot_gains(result)).items():
        run_store.write_file(f"gains.{extension}", content)
    run_store.write_file("report.md", f"{result}\n")
    template = create_template_environment("pluggable_parser.experiments").get_template(
        "tuning/tuning.html.jinja"
    )
    image = base64.b64encode(images["svg"]).decode()
    run_store.write_file(
        REPORT_FILENAME, template.render(result=result, image=image, configuration=configuration)
    )


def render_toml(config: TrainingConfig, run_store: RunStore) -> str:
    """Return `config` as TOML. Raise `UserError` if a setting is not serialisable."""
    try:
        return tomli_w.dumps(_collect_options(config, run_store))
    except TypeError as error:
        raise UserError(
            f"{BEST_CONFIG_FILENAME} cannot store these settings as TOML ({error}); omit `output`"
        ) from None


def _collect_options(config: TrainingConfig, run_store: RunStore) -> dict[str, Any]:
    """Return the options of `config` that differ from their defaults.

    Paths are made relative to the output directory, which is how `--config` resolves them.
    """
    description = describe_training(make_trainer(config))["config"]
    options: dict[str, Any] = {}
    for field in fields(config):
        name, value = field.name, getattr(config, field.name)
        if name == "features" and value:
            options[name] = SPEC_FILENAME
        elif isinstance(value, str | os.PathLike) and from_toml_value(
            str(value), run_store.path, name
        ) != str(value):
            options[name] = os.path.relpath(value, run_store.path)
        elif (
            name in ("classifier", "settings") and description[name] and not isinstance(value, str)
        ):
            options[name] = description[name] | value if name == "settings" else description[name]
        elif value != field.default and value != {}:
            options[name] = value
    return dict(to_toml_value(options))


def _plot_gains(result: TuningResult) -> dict[str, bytes]:
    """Plot the cumulative LAS gain after each change in `result`; return images by extension."""
    changes, start = result.changes, result.changes[0]
    labels = [
        replace_unprintable(shorten(change.description, _MAX_LABEL_LENGTH)) for change in changes
    ]
    held_out_scores = {
        index: change.held_out_las
        for index, change in enumerate(changes)
        if change.held_out_las is not None
    }
    with use_plot_style(labels):
        figure = Figure((7, 1.4 + 0.25 * len(changes)), layout="constrained")
        axes = figure.add_subplot()
        search_gains = [change.search_las - start.search_las for change in changes]
        axes.plot(search_gains, range(len(changes)), "o--", color="#888888", label="in the search")
        held_out_gains = [score - held_out_scores[0] for score in held_out_scores.values()]
        axes.plot(held_out_gains, list(held_out_scores), "s-", color="#0072B2", label="held out")
        axes.set_yticks(range(len(changes)), labels)
        axes.invert_yaxis()
        axes.set_xlabel("LAS gained since the start")
        figure.legend(loc="outside lower center", ncols=2, frameon=False)
        return render_images(figure)
