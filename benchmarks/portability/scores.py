"""Compare the scores that another system gives with those of this one."""

import csv
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from environments import Word, main_versions, run

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Installation:
    """The project, installed for some system, and the command that starts its Python."""

    name: str
    python: Sequence[Word]
    environment: Mapping[str, str]
    site_packages: Path
    backend: str = "onnx"


def scores_agree(installation: Installation, models: Path, audio: Path) -> bool:
    """Replay `audio` with each bundle, here and there, and print the largest difference."""
    bundles = sorted(manifest.parent for manifest in models.rglob("model.yaml"))
    if not bundles:
        sys.exit(f"{models}: holds no bundles")
    agreed = True
    for bundle in bundles:
        ours = _scores([sys.executable], None, bundle, audio)
        theirs = _scores(
            installation.python, installation.environment, bundle, audio, "--backend", installation.backend
        )
        differences = [abs(our - their) for our, their in zip(ours, theirs, strict=True)]
        print(
            f"{installation.name}, {bundle.relative_to(models)}: {len(ours)} windows, "
            f"within {max(differences):.1e} ({main_versions(installation.site_packages)})",
            flush=True,
        )
        if not all(difference <= TOLERANCE for difference in differences):
            print(f"the scores differ by more than {TOLERANCE:g}", flush=True)
            agreed = False
    return agreed


def _scores(python: Sequence[Word], environment: Mapping[str, str] | None, *arguments: Word) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "scores.csv"
        replay = [*python, "-m", "eso_edge", "replay", *arguments, "--jobs", "1", "--scores", table]
        run(*replay, environment=environment)
        with table.open(encoding="utf-8-sig", newline="") as file:
            return [float(row["probability"]) for row in csv.DictReader(file)]
