"""A transition-based dependency parser with a pluggable transition system, features and classifier.

Start with `train` or `load`, which return a `Parser`, and score its output with `evaluate`.
"""

import importlib
from typing import TYPE_CHECKING, Any

from pluggable_parser.version import __version__ as __version__

if TYPE_CHECKING:
    from pluggable_parser.classifiers import register_classifier as register_classifier
    from pluggable_parser.classifiers.conformance import check_classifier as check_classifier
    from pluggable_parser.documents.reading import read_documents as read_documents
    from pluggable_parser.documents.views import Document as Document
    from pluggable_parser.documents.views import Sentence as Sentence
    from pluggable_parser.documents.views import Word as Word
    from pluggable_parser.errors import InputError as InputError
    from pluggable_parser.errors import ModelError as ModelError
    from pluggable_parser.errors import PluginError as PluginError
    from pluggable_parser.errors import SpecError as SpecError
    from pluggable_parser.errors import UserError as UserError
    from pluggable_parser.evaluation.analysis import analyse as analyse
    from pluggable_parser.evaluation.scores import Scores as Scores
    from pluggable_parser.evaluation.scores import evaluate as evaluate
    from pluggable_parser.evaluation.significance import compare as compare
    from pluggable_parser.experiments.curves.experiment import learning_curve as learning_curve
    from pluggable_parser.experiments.tuning.tune import tune as tune
    from pluggable_parser.pipeline.loading import load as load
    from pluggable_parser.pipeline.parser import Parser as Parser
    from pluggable_parser.pipeline.sentence_reader import read as read
    from pluggable_parser.pipeline.storage.stage_registry import register_stage as register_stage
    from pluggable_parser.pipeline.training import train as train
    from pluggable_parser.stages.options import TrainingConfig as TrainingConfig
    from pluggable_parser.stages.stage import Stage as Stage
    from pluggable_parser.stages.transition_parser.training.system_conformance import (
        check_system as check_system,
    )
    from pluggable_parser.tools.annotation.audit import audit as audit
    from pluggable_parser.tools.annotation.selection import select as select
    from pluggable_parser.tools.explanation.tracing import explain as explain
    from pluggable_parser.tools.search.search import search as search
    from pluggable_parser.tools.voting.vote import vote as vote
    from pluggable_parser.tools.voting.vote import vote_files as vote_files
    from pluggable_parser.transitions import register_system as register_system

# Each name is imported on first use, so that `pparse --help` does not import numba.
_MODULES = {
    "Document": "documents.views",
    "InputError": "errors",
    "ModelError": "errors",
    "Parser": "pipeline.parser",
    "PluginError": "errors",
    "Scores": "evaluation.scores",
    "Sentence": "documents.views",
    "SpecError": "errors",
    "Stage": "stages.stage",
    "TrainingConfig": "stages.options",
    "UserError": "errors",
    "Word": "documents.views",
    "analyse": "evaluation.analysis",
    "audit": "tools.annotation.audit",
    "compare": "evaluation.significance",
    "check_classifier": "classifiers.conformance",
    "check_system": "stages.transition_parser.training.system_conformance",
    "evaluate": "evaluation.scores",
    "explain": "tools.explanation.tracing",
    "learning_curve": "experiments.curves.experiment",
    "load": "pipeline.loading",
    "read": "pipeline.sentence_reader",
    "read_documents": "documents.reading",
    "register_classifier": "classifiers",
    "register_stage": "pipeline.storage.stage_registry",
    "register_system": "transitions",
    "search": "tools.search.search",
    "select": "tools.annotation.selection",
    "train": "pipeline.training",
    "tune": "experiments.tuning.tune",
    "vote": "tools.voting.vote",
    "vote_files": "tools.voting.vote",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
