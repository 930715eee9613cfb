"""Derive classifier inputs from word vectors: cluster ids, and low-dimensional dense vectors."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from pluggable_parser.core.arrays import Array, Floats, SerializedState, require, validate_array
from pluggable_parser.features.vectors import WordList, WordVectors
from pluggable_parser.treebank.corpus import EMPTY

_MAX_FIT_WORDS = 30_000  # PCA and k-means use the first words of the file, the most frequent
_MAX_CLUSTER_DIMENSIONS = 100
_KMEANS_ITERATIONS = 15


@dataclass(frozen=True)
class Embeddings(WordList):
    """The clusters and dense vectors that a model stores for `words`."""

    clusters: dict[int, Array]  # maps a cluster count to the cluster index of each word
    dense: Floats | None  # [word, dimension], if the classifier asks for it

    def get_cluster_names(self, forms: list[str], count: int) -> list[str]:
        """Return each form's cluster among `count` clusters, or `EMPTY` if it has no vector."""
        rows = np.array(self.lookup_rows(forms), np.intp)
        cluster_ids = np.where(rows >= 0, self.clusters[count][rows], -1).tolist()
        return [str(cluster_id) if cluster_id >= 0 else EMPTY for cluster_id in cluster_ids]

    def stored(self) -> SerializedState:
        return {
            # Bytes load many times faster than a JSON list.
            "words": np.frombuffer("\n".join(self.words).encode(), np.uint8),
            "clusters": {str(count): cluster_ids for count, cluster_ids in self.clusters.items()},
            "dense": None if self.dense is None else self.dense.astype(np.float16),
        }

    @classmethod
    def restore(cls, stored: SerializedState) -> Self:
        words = validate_array("words", stored["words"], np.uint8).tobytes().decode().split("\n")
        clusters = {
            int(count): validate_array(f"clusters[{count}]", cluster_ids, np.int16, (len(words),))
            for count, cluster_ids in stored["clusters"].items()
        }
        dense_vectors = None
        if stored["dense"] is not None:
            half_precision = validate_array(
                "dense", stored["dense"], np.float16, (len(words), None)
            )
            require(
                half_precision.size,
                f"dense has shape {half_precision.shape}, expected at least one value",
            )
            dense_vectors = half_precision.astype(np.float32)
        return cls(words, clusters, dense_vectors)


@dataclass(frozen=True)
class EmbeddingBuilder:
    """Builds `Embeddings` for all classifiers of one training run, caching each clustering.

    It computes on one thread, because more threads would change the order of floating-point
    additions, and thus the model.
    """

    vectors: WordVectors
    seed: int
    _clusters: dict[int, Array] = field(default_factory=dict)

    def build_embeddings(self, counts: Iterable[int], dimensions: int) -> Embeddings | None:
        """Return clusterings for `counts` and dense vectors of `dimensions`; None if neither."""
        clusters = {count: self._compute_clusters(count) for count in counts}
        dense_vectors = None
        if dimensions:
            # Round to the stored precision, so that a saved model gives the same parses.
            half_precision = _normalize_rows(self._components[:, :dimensions]).astype(np.float16)
            dense_vectors = half_precision.astype(np.float32)
        return (
            Embeddings(self.vectors.words, clusters, dense_vectors)
            if clusters or dimensions
            else None
        )

    @cached_property
    def _components(self) -> Floats:
        """The principal components, as `[word, component]`, by decreasing variance."""
        from threadpoolctl import threadpool_limits

        table = _normalize_rows(self.vectors.table.astype(np.float32))
        table -= table[:_MAX_FIT_WORDS].mean(axis=0)
        frequent_vectors = table[:_MAX_FIT_WORDS].astype(np.float64)
        with threadpool_limits(1):
            axes = np.linalg.eigh(frequent_vectors.T @ frequent_vectors)[1][:, ::-1]
            components: Floats = table @ axes.astype(np.float32)
        return components

    def _compute_clusters(self, count: int) -> Array:
        """Return the cluster index of each word, from k-means with `count` clusters."""
        from sklearn.cluster import KMeans
        from sklearn.exceptions import ConvergenceWarning
        from threadpoolctl import threadpool_limits

        if count not in self._clusters:
            points = _normalize_rows(self._components[:, :_MAX_CLUSTER_DIMENSIONS])
            frequent_vectors = np.unique(points[:_MAX_FIT_WORDS], axis=0)
            kmeans = KMeans(
                min(count, len(frequent_vectors)),
                init="random",
                n_init=1,
                max_iter=_KMEANS_ITERATIONS,
            )
            with threadpool_limits(1), warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                kmeans.set_params(random_state=self.seed).fit(frequent_vectors)
                self._clusters[count] = kmeans.predict(points).astype(np.int16)
        return self._clusters[count]


def _normalize_rows(vectors: Floats) -> Floats:
    """Scale each row of `vectors` to unit length."""
    unit_vectors: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return unit_vectors
