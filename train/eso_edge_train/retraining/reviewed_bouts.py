"""Read the bouts of one species that people have confirmed or rejected, from data folders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from eso_edge.console import counted, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.names import folded
from eso_edge.review.outside import OutsideAudio, checked_stretches
from eso_edge.store.records import StudyBout
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Verdict, VerdictRow
from eso_edge_train.options import ReviewOptions


@dataclass(frozen=True, kw_only=True)
class ReviewedBouts:
    """The verdicts that can teach something. Of all other audio, nothing is known."""

    confirmed: list[StudyBout]
    rejected: list[StudyBout]
    verdict_files: list[Path]
    notices: list[str]

    @property
    def bouts(self) -> list[StudyBout]:
        return self.confirmed + self.rejected


def confirmed_labels(folders: Sequence[Path], options: ReviewOptions) -> list[str]:
    """The labels that have a bout with a yes."""
    study = Study(folders, options.archives, options.verdicts)
    verdicts = study.verdicts()
    return sorted({bout.label for bout in study.judged_bouts() if verdicts.of(bout.id) is Verdict.YES})


def read_reviewed_bouts(
    folders: Sequence[Path], options: ReviewOptions, beside: Sequence[str] = ()
) -> ReviewedBouts:
    """Raises `EsoEdgeError` unless some verdict says yes or no of one of the options' labels.

    A stretch that was checked for missed calls counts as a bout. One of another label counts as confirmed
    if its reviewer said that it was this species. Verdicts on the labels `beside` are no cause for a notice.
    """
    study = Study(folders, options.archives, options.verdicts)
    wanted_keys = {folded(label) for label in options.labels}
    verdicts = study.verdicts()
    rows = {**verdicts.by_id, **verdicts.on_stretches}

    def teaches(label: str, row: VerdictRow) -> Verdict | None:
        if row.verdict is Verdict.NO and folded(row.other_species) in wanted_keys:
            return Verdict.YES
        return row.verdict if folded(label) in wanted_keys else None

    judged = [bout for bout in study.judged_bouts() if bout.id in rows]
    for label in dict.fromkeys(study.label_spellings().values()):
        checked_ids = [row.id for row in checked_stretches(verdicts, label) if teaches(label, row)]
        if checked_ids:
            judged += filter(None, map(OutsideAudio(study, label).stretch, checked_ids))
    by_verdict: dict[Verdict | None, list[StudyBout]] = defaultdict(list)
    for bout in judged:
        by_verdict[teaches(bout.label, rows[bout.id])].append(bout)
    if not by_verdict[Verdict.YES] and not by_verdict[Verdict.NO]:
        raise EsoEdgeError(f"{some_of(folders)}: {_why_nothing_teaches(study, options.labels)}")

    notices = list(verdicts.notices)
    other_labels = [bout.label for bout in by_verdict[None] if rows[bout.id].verdict is not Verdict.UNSURE]
    other_labels = [label for label in other_labels if folded(label) not in map(folded, beside)]
    if other_labels:
        notices.append(
            f"left out {counted(len(other_labels), 'verdict')} on "
            f"{some_of(map(repr, dict.fromkeys(other_labels)))}, which say nothing of {options.labels[0]!r}"
        )
    return ReviewedBouts(
        confirmed=by_verdict[Verdict.YES],
        rejected=by_verdict[Verdict.NO],
        verdict_files=study.verdict_files.paths,
        notices=notices,
    )


def _why_nothing_teaches(study: Study, wanted: Sequence[str]) -> str:
    for label in study.labels():
        if folded(label) in map(folded, wanted):
            return (
                f"no bout labelled {label!r} has a yes or a no; give verdicts with `eso-edge review`, "
                "or name their file with --verdicts"
            )
    return (
        f"has no bouts labelled {' or '.join(map(repr, wanted))}, "
        f"but listened for {some_of(map(repr, study.labels())) or 'nothing'}; "
        "if that is the same species, name it with --reviewed-label"
    )
