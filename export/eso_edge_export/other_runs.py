"""Keep the bundles of two runs out of one folder, where `evaluate` would compare them as a pair."""

from collections.abc import Collection
from pathlib import Path
from typing import get_args

from eso_edge.bundle.folder import read_manifest
from eso_edge.bundle.manifest import Kind
from eso_edge.errors import EsoEdgeError
from eso_edge_export.run_folder import read_weights


def bundles_of_other_runs(run: Path, models: Path, written: Collection[Kind]) -> list[Path]:
    """The bundles in `models` that this export would leave in place, and that did not come from `run`."""
    left = [kind for kind in get_args(Kind) if kind not in written and _weights_of_bundle(models / kind)]
    return [models / kind for kind in left if not _came_from(run, models, kind)]


def _came_from(run: Path, models: Path, kind: Kind) -> bool:
    # A bands-only model has weights of its own, but was tuned from the ESO bundle beside it.
    origin: Kind = "eso" if kind == "bands-only" else kind
    try:
        return read_weights(run, origin).digest == _weights_of_bundle(models / origin)
    except EsoEdgeError:
        return False


def _weights_of_bundle(folder: Path) -> str | None:
    try:
        return read_manifest(folder).checksums.weights
    except EsoEdgeError:
        return None
