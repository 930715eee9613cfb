import logging
import pickle

import numpy as np
import pytest
import torch

import pluggable_parser as pp
from pluggable_parser import sample
from pluggable_parser.errors import ModelError
from pluggable_parser.pipeline.storage.model_file import deserialize_model, serialize_model
from pluggable_parser.stages.neural.devices import CPU, use_single_thread
from pluggable_parser.stages.neural.pretrained.encoder import Encoder
from pluggable_parser.stages.neural.training.optimisation import TrainingLoop
from pluggable_parser.treebank.sources import read_treebank


@pytest.fixture(scope="module")
def finetune(train_tiny, encoder_directory):
    settings = {"encoder": encoder_directory, "finetune": True, "int8": False, "epochs": 3}
    settings |= {"adapter_rank": 2, "adapter_rate": 0.05}
    return lambda **options: train_tiny(settings=settings, sentences=25, **options)


@pytest.fixture(scope="module")
def tuned_parser(finetune):
    return finetune()


@use_single_thread()
def compute_embeddings(encoder, **options):
    return encoder.embed_words(read_treebank(sample.TEST), CPU, **options).astype(np.float32)


def test_only_adapters_are_stored_and_base_weights_are_unchanged(tuned_parser, encoder_directory):
    encoder = tuned_parser.parsing_stage.model.encoder
    stored = deserialize_model(tuned_parser.to_bytes())["stages"][0]["state"]["encoder"]["adapters"]
    assert {min(array.shape) for array in stored.values()} == {2}
    assert (
        np.abs(
            compute_embeddings(encoder)
            - compute_embeddings(Encoder.from_pretrained(encoder_directory))
        ).max()
        > 0.01
    )
    assert np.array_equal(
        compute_embeddings(encoder.with_config(adapters=None)),
        compute_embeddings(Encoder.from_pretrained(encoder_directory)),
    )


def test_training_and_inference_embeddings_match(tuned_parser):
    encoder = tuned_parser.parsing_stage.model.encoder
    with use_single_thread(), torch.no_grad():
        training_embeddings = encoder.embed_with_gradient(
            read_treebank(sample.TEST), CPU, encoder.adapted_model
        )
    assert compute_embeddings(encoder) == pytest.approx(training_embeddings.numpy(), abs=0.004)


def test_serialized_copies_parse_identically(tuned_parser, encoder_directory):
    expected = list(tuned_parser.parse_all(sample.TEST))
    for copy in (
        pp.load(tuned_parser.to_bytes(), trusted=[encoder_directory]),
        pickle.loads(pickle.dumps(tuned_parser)),
    ):
        assert np.array_equal(
            *(
                compute_embeddings(parser.parsing_stage.model.encoder)
                for parser in (tuned_parser, copy)
            )
        )
        assert list(copy.parse_all(sample.TEST)) == expected


def test_mismatched_adapters_are_rejected(tuned_parser, encoder_directory):
    stored = deserialize_model(tuned_parser.to_bytes())
    stored["stages"][0]["state"]["encoder"]["adapters"].popitem()
    with pytest.raises(ModelError, match="adapters do not match"):
        pp.load(serialize_model(stored), trusted=[encoder_directory])


def test_resuming_with_more_jobs_produces_identical_model(
    finetune, tuned_parser, tmp_path, monkeypatch, caplog
):
    update = TrainingLoop._update_weights

    def update_or_interrupt(loop, rate):
        update(loop, rate)
        if len(loop.dev_scores) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainingLoop, "_update_weights", update_or_interrupt)
        finetune(checkpoint=tmp_path / "checkpoint")
    with caplog.at_level(logging.INFO, "pluggable_parser"):
        assert (
            finetune(checkpoint=tmp_path / "checkpoint", jobs=2).to_bytes()
            == tuned_parser.to_bytes()
        )
    assert "Resuming after epoch 2" in caplog.text


def test_warm_start_retains_adapters(tuned_parser, train_tiny):
    warm_started = train_tiny(from_model=tuned_parser, sentences=9, settings={"int8": False})
    assert np.array_equal(
        *(
            compute_embeddings(parser.parsing_stage.model.encoder)
            for parser in (tuned_parser, warm_started)
        )
    )
