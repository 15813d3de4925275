"""The warbler model, trained again after its bouts in another place have been rejected.

No warbler sings in `bobwhite`, so every bout there is false. Its test part is a site that is never reviewed.
"""

import csv
import io
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from inputs import SHARED
from measure import print_table
from trained import SCRATCH, SEEDS, WARBLER, Training, eso_edge

_ELSEWHERE = SHARED / "bobwhite"


@dataclass(frozen=True, kw_only=True)
class _ModelFigures:
    """One model's false bouts in the other place, and its figures on the warbler's test part."""

    false_in_reviewed: int
    false_in_unseen: int
    f1: float
    calls_found: int


def print_retraining() -> None:
    header = [
        "Seed",
        "False bouts, `bobwhite/train`",
        "False bouts, `bobwhite/test`",
        "F1, `powdermill/test`",
        "Calls found",
    ]
    print_table("Before and after training again", header, _rows())


def _rows() -> Iterator[list[object]]:
    for seed in SEEDS:
        folder = SCRATCH / "retraining" / f"seed{seed}"
        shutil.rmtree(folder, ignore_errors=True)
        earlier = Training((WARBLER,), seed).models() / "eso"
        before = _figures(earlier, folder / "before")
        if not before.false_in_reviewed:
            yield [
                seed,
                "0, so none to reject",
                before.false_in_unseen,
                f"{before.f1:.1f}",
                before.calls_found,
            ]
            continue
        after = _figures(_train_again(earlier, folder, seed), folder / "after")
        yield [
            seed,
            f"{before.false_in_reviewed} → {after.false_in_reviewed}",
            f"{before.false_in_unseen} → {after.false_in_unseen}",
            f"{before.f1:.1f} → {after.f1:.1f}",
            f"{before.calls_found} → {after.calls_found}",
        ]


def _train_again(earlier: Path, folder: Path, seed: int) -> Path:
    data = folder / "data"
    eso_edge("replay", earlier, _ELSEWHERE / "train", "--data-dir", data)
    verdicts = [f"{bout['id']},no\n" for bout in _table(eso_edge("detections", data))]
    (data / "verdicts.csv").write_text("".join(["id,verdict\n", *verdicts]), encoding="utf-8")
    datasets = [WARBLER.folder, data]
    options = ["--label", WARBLER.label, "--seed", seed, "--earlier", earlier]
    eso_edge("train", *datasets, *options, "-o", folder / "models")
    return folder / "models" / "eso"


def _figures(bundle: Path, report: Path) -> _ModelFigures:
    eso_edge("evaluate", bundle, WARBLER.folder, "-o", report)
    metrics = json.loads((report / "metrics.json").read_text(encoding="utf-8"))["eso"]
    return _ModelFigures(
        false_in_reviewed=len(_table(eso_edge("replay", bundle, _ELSEWHERE / "train"))),
        false_in_unseen=len(_table(eso_edge("replay", bundle, _ELSEWHERE / "test"))),
        f1=100 * metrics["f1"],
        calls_found=metrics["calls_found"],
    )


def _table(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))
