"""Pick the boxes that are calls of one species."""

from collections import Counter
from dataclasses import dataclass

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_bench.annotations import Box
from eso_edge_bench.dataset.options import DatasetOptions
from eso_edge_bench.dataset.recordings import Dataset

_NO_LABEL = "(no label)"


@dataclass(frozen=True, kw_only=True)
class Calls:
    """One species' boxes in a dataset, and what the user must be told about the other boxes."""

    by_recording: dict[str, list[Box]]
    """The calls of every recording, by its name."""
    notices: list[str]


def find_calls(dataset: Dataset, label: str, options: DatasetOptions) -> Calls:
    """The boxes with this label. It is an error if only other labels occur, unless the options allow it."""
    every_box = {recording.name: recording.boxes for recording in dataset.recordings}
    if options.any_label:
        return Calls(by_recording=every_box, notices=[])
    boxes = [box for recording in dataset.recordings for box in recording.boxes]
    if boxes and not any(box.labels for box in boxes):
        notice = f"no box has a label, so each is taken for a call of {label!r}"
        return Calls(by_recording=every_box, notices=[notice])

    other_labels = Counter(" / ".join(box.labels) or _NO_LABEL for box in boxes if not box.has_label(label))
    listed = some_of((f"{name} ({count})" for name, count in other_labels.most_common()), 20)
    notices = []
    if other_labels.total() == len(boxes):
        if boxes and not options.allow_no_calls:
            raise EsoEdgeError(
                f"{dataset.folder}: the label {label!r} occurs nowhere; the annotations have {listed}. "
                "Choose with --label, or pass --allow-no-calls to count false alarms alone"
            )
        notices.append(
            f"the label {label!r} occurs nowhere, so recall is undefined and every bout is a false alarm"
        )
    if other_labels:
        notices.append(f"labels left out: {listed}")

    by_recording = {
        recording.name: [box for box in recording.boxes if box.has_label(label)]
        for recording in dataset.recordings
    }
    return Calls(by_recording=by_recording, notices=notices)


def select_calls(
    dataset: Dataset, label: str | None, allow_no_calls: bool
) -> tuple[dict[str, list[Box]], list[str]]:
    """`find_calls`, as the evaluation still calls it."""
    calls = find_calls(
        dataset, label or "", DatasetOptions(any_label=label is None, allow_no_calls=allow_no_calls)
    )
    return calls.by_recording, calls.notices
