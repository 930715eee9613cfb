"""Train the default pipeline for a `ud:` name once, and keep it in the cache."""

import hashlib
import time
from functools import partial
from pathlib import Path

from pluggable_parser.pipeline.storage.provenance import get_library_versions
from pluggable_parser.treebank.sources import iter_treebank_chunks
from pluggable_parser.ud.cache import lock_directory
from pluggable_parser.ud.catalogue import MAX_TRAINING_WORDS
from pluggable_parser.ud.download import (
    MissingFileError,
    announce_licence,
    fetch_treebank,
    read_digest,
)
from pluggable_parser.ud.notices import is_verbose, log_notice
from pluggable_parser.ud.references import Reference, parse_reference

_PACKAGE_DIRECTORY = Path(__file__).parent.parent
# Training imports none of these, so a change to them does not invalidate a cached model.
_NON_TRAINING_DIRECTORIES = {"cli", "experiments", "integrations", "tools", "__pycache__"}
_SMALL_TREEBANK_WORDS = 5000


def fetch_model(name: str, jobs: int | None) -> Path:
    """Return the cached model of the `ud:` name `name`. Download and train first if necessary."""
    treebank_path = fetch_treebank(name)
    path = treebank_path.with_name(f"{treebank_path.stem}-{_compute_key(treebank_path)}.pparse")
    if not path.is_file():
        reference = parse_reference(name)
        dev = _fetch_dev_split(reference)  # it takes the same lock
        with lock_directory(path.parent):
            if not path.is_file():  # another process may have trained it meanwhile
                _train_model(reference, dev, path, jobs)
    return path


def _fetch_dev_split(reference: Reference) -> str | None:
    """Download the dev split of the training set `reference`. Return its name, if it exists."""
    dev = reference._replace(split="dev")
    if reference.split != "train" or dev.files == []:
        return None
    try:
        fetch_treebank(str(dev))
    except MissingFileError:
        return None
    return str(dev)


def _compute_key(treebank_path: Path) -> str:
    """Return a hash of the data, the library versions, and the source files of the training."""
    versions = get_library_versions()
    del versions["python"]
    inputs = read_digest(treebank_path), treebank_path.stat().st_size, versions
    digest = hashlib.sha256(repr(inputs).encode())
    for parent, directories, file_names in _PACKAGE_DIRECTORY.walk():
        directories[:] = sorted(set(directories) - _NON_TRAINING_DIRECTORIES)
        for file_name in sorted(file_names):
            if file_name.endswith((".py", ".toml")):
                digest.update((parent / file_name).read_bytes())
    return digest.hexdigest()[:16]


def _train_model(reference: Reference, dev: str | None, path: Path, jobs: int | None) -> None:
    """Train the default pipeline on `reference`, calibrate it on `dev`, and save it as `path`."""
    from pluggable_parser.pipeline.training import train
    from pluggable_parser.pipeline.training_data import DevOverlapError

    start_time = time.perf_counter()
    announce_licence(reference)
    log_notice(f"Training a pipeline on {reference}. Later runs will load it from the cache.")
    train_pipeline = partial(
        train,
        str(reference),
        pipeline=True,
        sentences=_choose_sample_size(reference),
        skip_invalid=True,  # the user cannot correct a released treebank
        jobs=jobs,
        progress=is_verbose(),
    )
    try:
        parser = train_pipeline(dev=dev)
    except DevOverlapError:  # raised before any stage is trained
        parser, dev = train_pipeline(), None
    if dev is None:
        log_notice(f"{reference} has no held-out dev set, so this model cannot give confidence.")
    parser.save(path)
    log_notice(f"Saved {path} after {time.perf_counter() - start_time:.1f} s.")


def _choose_sample_size(reference: Reference) -> int | None:
    """Return the number of sentences with about `MAX_TRAINING_WORDS` words, or None for all."""
    sentence_count = word_count = 0
    for chunk in iter_treebank_chunks(str(reference), [], "conll", "utf-8"):
        sentence_count += len(chunk)
        word_count += chunk.word_count
    if word_count < _SMALL_TREEBANK_WORDS:
        log_notice(f"{reference} has only {word_count:,} words, so expect low accuracy.")
    # Within this margin a sample saves little, and could exceed the number of valid sentences.
    if word_count <= MAX_TRAINING_WORDS * 1.05:
        return None
    log_notice(
        f"{reference} has {word_count:,} words; a random sample of about {MAX_TRAINING_WORDS:,} "
        f"is used. To train on all of them, run: pparse train {reference} --pipeline"
    )
    return sentence_count * MAX_TRAINING_WORDS // word_count
