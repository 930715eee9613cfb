"""A pipeline's parser also learns from sentences with predicted tags."""

import io

from pluggable_parser.core.progress import Progress
from pluggable_parser.pipeline.training_data import TrainingDataReader
from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.text.tag_augmentation import add_retagged_copies

CONFIG = TrainingConfig(pipeline=True)


def make_job(tags):
    """Return a job with one sentence, "birds sing", for each tag of its first word."""
    text = "".join(
        f"1\tbirds\t_\t{tag}\t_\t_\t2\tnsubj\t_\t_\n2\tsing\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
        for tag in tags
    )
    treebank = TrainingDataReader(CONFIG).read_trees(io.StringIO(text))
    return TrainingJob(treebank, None, ["form", "upos"], "upos", 1, Progress(False), None)


def test_copies_have_gold_trees_and_out_of_sample_predicted_tags():
    job = add_retagged_copies(make_job(["PROPN"] * 50 + ["NOUN"] * 50), CONFIG)
    assert job.gold_sentence_count == 100
    assert job.treebank.columns["upos"].strings()[::2] == ["PROPN"] * 50 + ["NOUN"] * 100
    assert job.treebank.heads.tolist() == [2, 0] * 150


def test_small_treebank_is_not_augmented():
    assert len(add_retagged_copies(make_job(["NOUN"] * 99), CONFIG).treebank) == 99
