"""Add sentences with predicted tags to a parser's training data, so that it tolerates tag errors.

Replacing the gold tags lowers LAS on small treebanks. A copy next to the gold sentence raises it.
"""

from dataclasses import replace

import numpy as np

from pluggable_parser.stages.options import TrainingConfig
from pluggable_parser.stages.stage import TrainingJob
from pluggable_parser.stages.text.text_trainers import TaggerTrainer
from pluggable_parser.treebank.corpus import concatenate_treebanks
from pluggable_parser.treebank.splitting import IndexSplit

_MAX_COPIED_WORDS = 50_000  # limits the additional training time
_MIN_SENTENCE_COUNT = 100  # half of a smaller treebank cannot train a realistic tagger


def add_retagged_copies(job: TrainingJob, config: TrainingConfig) -> TrainingJob:
    """Return `job` plus copies of its first sentences, tagged by a tagger trained on the others."""
    treebank = job.treebank
    # The one-pass tagger is several times faster to train, and its errors are as useful.
    trainer = TaggerTrainer(
        TrainingConfig(pipeline=True, features="fast", columns=config.columns, seed=config.seed)
    )
    if len(treebank) < _MIN_SENTENCE_COUNT or job.imputed or not trainer.can_train(job):
        return job
    copy_count = min(len(treebank) // 2, int(treebank.starts.searchsorted(_MAX_COPIED_WORDS)))
    split = IndexSplit.from_held_out(len(treebank), np.arange(copy_count))
    others, held_out = split.split_treebank(treebank)
    if not others.columns[trainer.select_tag_columns(job)[0]].is_filled().any():
        return job
    tagger = trainer.train(replace(job, treebank=others))
    copies = held_out.with_blank_columns(tagger.fills)
    return replace(
        job,
        treebank=concatenate_treebanks([treebank, tagger.predict_tags(copies)], treebank.columns),
        helper_sentence_count=job.helper_sentence_count + copy_count,
    )
