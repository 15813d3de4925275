"""Pick the boxes that are calls of one species."""

from collections import Counter
from dataclasses import dataclass

from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.annotations import Box
from eso_edge_datasets.options import DatasetOptions
from eso_edge_datasets.recordings import Dataset, Recording

_NO_LABEL = "(no label)"
_PREDICTED = "predicted"


@dataclass(frozen=True, kw_only=True)
class Calls:
    """One species' boxes in a dataset, and what the user must be told about the other boxes."""

    by_recording: dict[str, list[Box]]
    """The calls of every recording, by its name."""
    notices: list[str]


def find_calls(
    dataset: Dataset, label: str, options: DatasetOptions, *, predicted_is_call: bool = False
) -> Calls:
    """The boxes with this label. It is an error if only other labels occur, unless the options allow it.

    The `eso` package labels its detections `predicted` in `.svl` files, and reads those back as calls.
    `predicted_is_call` does the same.
    """
    every_box = {recording.name: recording.boxes for recording in dataset.recordings}
    if options.any_label:
        return Calls(by_recording=every_box, notices=[])
    boxes = [box for recording in dataset.recordings for box in recording.boxes]
    if boxes and not any(box.labels for box in boxes):
        notice = f"no box has a label, so each is taken for a call of {label!r}"
        return Calls(by_recording=every_box, notices=[notice])

    by_recording: dict[str, list[Box]] = {}
    other_labels: Counter[str] = Counter()
    for recording in dataset.recordings:
        is_svl = recording.annotations is not None and recording.annotations.suffix.lower() == ".svl"
        by_recording[recording.name] = []
        for box in recording.boxes:
            if box.has_label(label) or (predicted_is_call and is_svl and box.labels == (_PREDICTED,)):
                by_recording[recording.name].append(box)
            elif not box.continued:
                _refuse_garbled_label(recording, box, label)
                other_labels[" / ".join(box.labels) or _NO_LABEL] += 1

    listed = some_of((f"{name} ({count})" for name, count in other_labels.most_common()), 20)
    notices = []
    if not any(by_recording.values()):
        if boxes and not options.allow_no_calls:
            raise EsoEdgeError(
                f"{dataset.folder}: the label {label!r} occurs nowhere; the annotations have {listed}. "
                "Choose with --label, or pass --allow-no-calls if the audio holds no calls"
            )
        notices.append(
            f"{dataset.folder}: the label {label!r} occurs nowhere, so every bout there is a false alarm"
        )
    if other_labels:
        notices.append(f"labels left out: {listed}")
    return Calls(by_recording=by_recording, notices=notices)


def _refuse_garbled_label(recording: Recording, box: Box, label: str) -> None:
    """A label whose accents were not saved as UTF-8 may be the wanted one, if that has accents too."""
    if not label.isascii() and any("\N{REPLACEMENT CHARACTER}" in text for text in box.labels):
        raise EsoEdgeError(
            f"{recording.annotations}: the label {' / '.join(box.labels)} is not UTF-8 text; "
            "save the file again as UTF-8"
        )
