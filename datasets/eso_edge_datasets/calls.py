"""What counts as a call: sort a dataset's boxes into one species' calls, doubtful boxes and non-calls."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from eso_edge.console import counted, some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.names import folded
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.annotations.labels import (
    UNNAMED,
    VERDICT_WORDS,
    Verdict,
    verdict_of_labels,
    verdicts_in,
    weakest,
)
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset, Recording

NO_LABEL = "(no label)"

_PREDICTED = "predicted"
_LABELS_LISTED = 20
# People give these names to audio without any of their species, as BirdNET-Analyzer does.
_NO_SPECIES = ("noise", "other", "background", "silence")


@dataclass(frozen=True, kw_only=True)
class Calls:
    """A dataset's boxes as one species sees them. Each is in one list, under its recording's name."""

    by_recording: dict[str, list[Box]] = field(default_factory=dict)
    """The calls."""
    doubtful: dict[str, list[Box]] = field(default_factory=dict)
    """What may be a call. It counts neither as one nor as background."""
    non_calls: dict[str, list[Box]] = field(default_factory=dict)
    """Rejected boxes, and those of other sounds. A call may overlap one."""
    notices: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Finding:
    """Whether a box is a call."""

    verdict: Verdict
    reason: str = ""
    """Why it is none, in words that follow "boxes". Empty for a call, and for another species' box."""

    @property
    def is_other_species(self) -> bool:
        return self.verdict == "no" and not self.reason


def find_calls(
    dataset: Dataset,
    label: str,
    options: DatasetOptions,
    *,
    predicted_is_call: bool = False,
    beside: Sequence[str] = (),
) -> Calls:
    """It is an error if only other labels occur, unless the options allow it or one is wanted `beside` it.

    The `eso` package labels its detections `predicted` in `.svl` files, and reads those back as calls.
    `predicted_is_call` does the same.
    """
    calls = Calls()
    all_labels = {box.labels for recording in dataset.recordings for box in recording.boxes}
    is_unlabelled = bool(all_labels) and not any(_names_a_species(labels, label) for labels in all_labels)
    wanted = None if options.any_label or is_unlabelled else label
    if wanted is None and beside:
        raise UsageError(
            f"{dataset.folder}: every box would be a call of every label, so give only one --label"
        )
    if is_unlabelled and not options.any_label:
        calls.notices.append(f"no box has a label, so each is taken for a call of {label!r}")

    lists_by_verdict = {"yes": calls.by_recording, "unsure": calls.doubtful, "no": calls.non_calls}
    other_labels: Counter[str] = Counter()
    reasons: Counter[_Finding] = Counter()
    for recording in dataset.recordings:
        is_svl = recording.annotations is not None and recording.annotations.suffix.lower() == ".svl"
        for by_name in lists_by_verdict.values():
            by_name[recording.name] = []
        for box in recording.boxes:
            is_prediction = predicted_is_call and is_svl and box.labels == (_PREDICTED,)
            finding = _finding(box, None if is_prediction else wanted, options)
            lists_by_verdict[finding.verdict][recording.name].append(box)
            if box.continued:
                continue
            if finding.is_other_species:
                _refuse_garbled_label(recording, box, label)
                if not any(verdict_of_labels(box.labels, other) for other in beside):
                    other_labels[box.shown_label or NO_LABEL] += 1
            elif finding.reason:
                reasons[finding] += 1

    listed = some_of((f"{name} ({count})" for name, count in other_labels.most_common()), _LABELS_LISTED)
    if not any(calls.by_recording.values()):
        is_named = any(verdict_of_labels(labels, each) for labels in all_labels for each in (label, *beside))
        if other_labels and not is_named and not options.allow_no_calls:
            raise EsoEdgeError(
                f"{dataset.folder}: the label {label!r} occurs nowhere; the annotations have {listed}. "
                "Choose with --label, or pass --allow-no-calls if the audio holds no calls"
            )
        calls.notices.append(f"{dataset.folder}: has no call of {label!r}, so it can show only false alarms")
    if other_labels:
        calls.notices.append(f"labels left out: {listed}")
    for finding, count in reasons.items():
        fate = "neither calls nor background" if finding.verdict == "unsure" else "not calls"
        calls.notices.append(f"{dataset.folder}: boxes {finding.reason} ({count:,}) are {fate}")
    calls.notices.extend(_unread_denial_notices(calls))
    return calls


def find_calls_of_all(dataset: Dataset, labels: Sequence[str], options: DatasetOptions) -> Calls:
    """As `find_calls`, for several labels. Each call and doubtful box gets the one label that it is of."""
    by_label = {
        label: find_calls(dataset, label, options, beside=[other for other in labels if other != label])
        for label in labels
    }
    joint = Calls(notices=list(dict.fromkeys(notice for own in by_label.values() for notice in own.notices)))
    for recording in dataset.recordings:
        name = recording.name
        joint.by_recording[name] = []
        joint.doubtful[name] = []
        for label, own in by_label.items():
            joint.by_recording[name] += [replace(box, labels=(label,)) for box in own.by_recording[name]]
            joint.doubtful[name] += [replace(box, labels=(label,)) for box in own.doubtful[name]]
        taken = {box for own in by_label.values() for box in own.by_recording[name] + own.doubtful[name]}
        joint.non_calls[name] = [box for box in recording.boxes if box not in taken]
    return joint


def species_among(labels_of_boxes: Iterable[tuple[str, ...]]) -> list[str]:
    """One label for each species, the commonest first. Of a box's several labels, the first counts."""
    firsts: Counter[str] = Counter()
    for labels in labels_of_boxes:
        named = [label for label in labels if folded(label) not in (*VERDICT_WORDS, *_NO_SPECIES)]
        firsts.update(named[:1])
    species = []
    names_taken: set[str] = set()
    # A label that lists several species comes after those that name one.
    for label in sorted(firsts, key=lambda label: (len(verdicts_in((label,))), -firsts[label])):
        verdicts = verdicts_in((label,))
        if set(verdicts.values()) == {"yes"} and names_taken.isdisjoint(verdicts):
            species.append(label)
            names_taken.update(verdicts)
    return species


def _names_a_species(labels: tuple[str, ...], wanted: str) -> bool:
    """A bare `?` names none. A bare `yes` does, or the boxes beside it would all pass for calls."""
    verdicts = verdicts_in(labels)
    is_only_doubt = verdicts.keys() <= {UNNAMED} and verdicts.get(UNNAMED) != "yes"
    return not is_only_doubt or verdict_of_labels(labels, wanted) is not None


def _finding(box: Box, wanted: str | None, options: DatasetOptions) -> _Finding:
    """`wanted` is None where any label will do."""
    by_label = _verdict_of_label(box, wanted)
    if by_label is None:
        return _Finding("no")
    verdict = weakest(by_label, box.verdict or "yes")
    if verdict == "no":
        return _Finding("no", "that were rejected")
    if verdict == "unsure":
        return _Finding("unsure", "that are doubtful or unreviewed")
    if options.channel and box.channels and options.channel not in box.channels:
        return _Finding("unsure", f"on another channel than {options.channel}")
    if box.verdict is None and box.confidence is not None and box.confidence < options.min_confidence:
        return _Finding(
            "unsure", f"that a detector scored below {options.min_confidence:g} (--min-confidence)"
        )
    return _Finding("yes")


def _verdict_of_label(box: Box, wanted: str | None) -> Verdict | None:
    """None for a box of something else."""
    verdicts = verdicts_in(box.labels)
    if wanted is None:
        return "yes" if not verdicts or "yes" in verdicts.values() else weakest(*verdicts.values())
    if (verdict := verdict_of_labels(box.labels, wanted)) is not None:
        return verdict
    # A sound that nobody could identify may be of any species.
    return "unsure" if verdicts.get(UNNAMED) == "unsure" else None


def _unread_denial_notices(calls: Calls) -> list[str]:
    boxes = (box for boxes in calls.by_recording.values() for box in boxes)
    headings = Counter(heading for box in boxes for heading in box.unread_denials)
    return [
        f"the column {heading!r} says no of {counted(count, 'call')}, but is not read; "
        "if it holds a reviewer's verdicts, call it verdict"
        for heading, count in headings.items()
    ]


def _refuse_garbled_label(recording: Recording, box: Box, label: str) -> None:
    """A label whose accents were not saved as UTF-8 may be the wanted one, if that has accents too."""
    if not label.isascii() and "\N{REPLACEMENT CHARACTER}" in box.shown_label:
        raise EsoEdgeError(
            f"{recording.annotations}: the label {box.shown_label} is not UTF-8 text; "
            "save the file again as UTF-8"
        )
