"""Save and load the training state after an epoch, as plain arrays without pickle."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pluggable_parser.core.arrays import Array
from pluggable_parser.core.files import check_output_path, open_atomic_output
from pluggable_parser.errors import UserError

_FINGERPRINT_KEY = "pluggable-parser checkpoint"


def compute_fingerprint(*parts: object) -> str:
    """Return the SHA-256 of `parts`, which may contain JSON values and arrays."""

    def hash_array(array: Array) -> str:
        return hashlib.sha256(np.ascontiguousarray(array).reshape(-1).data).hexdigest()

    return hashlib.sha256(json.dumps(parts, default=hash_array).encode()).hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint file that only a training with the same `fingerprint` may read or replace."""

    path: Path
    fingerprint: str  # of the training's data, settings and seed

    def load(self) -> dict[str, Array] | None:
        """Return the saved state, or None if `path` does not exist."""
        check_output_path(self.path)
        return self._read_arrays(with_state=True)

    def save(self, state: dict[str, Array]) -> None:
        """Write `state` to `path` atomically."""
        self._read_arrays(with_state=False)  # another training may have written to `path` by now
        with open_atomic_output(self.path) as file:
            np.savez(file, allow_pickle=False, **state, **{_FINGERPRINT_KEY: self.fingerprint})

    def _read_arrays(self, with_state: bool) -> dict[str, Array] | None:
        """Raise `UserError` if `path` exists and is not a checkpoint with this `fingerprint`."""
        if not self.path.exists():
            return None
        try:
            with self.path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                if archive[_FINGERPRINT_KEY] == self.fingerprint:
                    return dict(archive) if with_state else {}
        except Exception as error:  # a corrupt archive can raise almost any type
            raise UserError(
                f"{self.path} exists, but is corrupt or is not a checkpoint; move or delete it"
            ) from error
        raise UserError(
            f"{self.path} is the checkpoint of a training run with different data, "
            "settings or seed. Rerun that training to resume it, move or delete the file, "
            "or choose another path"
        )
