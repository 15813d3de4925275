"""Read the bouts of one species that people have confirmed or rejected, from data folders."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge.console import counted, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge.store.records import StudyBout
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict
from eso_edge_train.options import ReviewOptions


@dataclass(frozen=True, kw_only=True)
class ReviewedBouts:
    """The verdicts that can teach something. Any other bout, and all audio between bouts, is unknown."""

    confirmed: list[StudyBout]
    rejected: list[StudyBout]
    verdict_files: list[Path]
    notices: list[str]

    @property
    def bouts(self) -> list[StudyBout]:
        return self.confirmed + self.rejected

    @property
    def window_s(self) -> int:
        """That of the model which found them. A bout lasts one window, and a second for each further one."""
        return max(1, round(min(bout.duration_s - (bout.windows - 1) for bout in self.bouts)))


def read_reviewed_bouts(folders: Sequence[Path], options: ReviewOptions) -> ReviewedBouts:
    """Raises `EsoEdgeError` unless some bout with one of the options' labels has a yes or a no."""
    study = Study(folders, options.archives, options.verdicts)
    wanted_keys = {folded(label) for label in options.labels}
    labels = [label for label in study.labels() if folded(label) in wanted_keys]
    if not labels:
        raise EsoEdgeError(
            f"{some_of(folders)}: has no bouts labelled {' or '.join(map(repr, options.labels))}, "
            f"but listened for {some_of(map(repr, study.labels())) or 'nothing'}; "
            "if that is the same species, name it with --reviewed-label"
        )

    verdicts = study.verdicts()
    by_verdict: dict[Verdict | None, list[StudyBout]] = {Verdict.YES: [], Verdict.NO: []}
    other_labels: Counter[str] = Counter()
    for bout in study.judged_bouts():
        verdict = verdicts.of(bout.id)
        if verdict not in by_verdict:
            continue
        if bout.label in labels:
            by_verdict[verdict].append(bout)
        else:
            other_labels[bout.label] += 1
    if not any(by_verdict.values()):
        raise EsoEdgeError(
            f"{some_of(folders)}: no bout labelled {labels[0]!r} has a yes or a no; give verdicts with "
            "`eso-edge review`, or name their file with --verdicts"
        )

    notices = list(verdicts.notices)
    for label, count in other_labels.items():
        notices.append(
            f"left out {counted(count, 'verdict')} on {label!r}, which say nothing of {labels[0]!r}"
        )
    return ReviewedBouts(
        confirmed=by_verdict[Verdict.YES],
        rejected=by_verdict[Verdict.NO],
        verdict_files=study.verdict_files.paths,
        notices=notices,
    )
