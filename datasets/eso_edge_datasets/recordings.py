"""What loading a dataset gives: recordings with their boxes."""

from dataclasses import dataclass, field
from pathlib import Path

from eso_edge.audio.reader import AudioFile
from eso_edge.errors import EsoEdgeError
from eso_edge_datasets.annotations import Box

_BLOCK_FRAMES = 1 << 16


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One audio file of a dataset, with all its boxes, whatever their labels."""

    name: str
    """Its path within the dataset, with forward slashes. No two recordings of a dataset share one."""
    audio: Path
    annotations: Path | None
    """The file that the boxes came from. None for a sorted clip or a recording without annotations."""
    boxes: list[Box]
    site: str = ""
    """Its folder within the dataset, less any folder that names a label or a split. Empty at the top."""

    @property
    def is_sorted_clip(self) -> bool:
        """Whether it is labelled only as a whole, so that nobody has said where in it a call is."""
        return any(box.whole_clip for box in self.boxes)


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """The recordings that were asked for from one folder, and what the user must be told about them."""

    folder: Path
    recordings: list[Recording]
    notices: list[str]


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """What may be trained on, from one dataset or several. It never holds a test recording."""

    train: list[Recording]
    validation: list[Recording]
    """Empty unless a dataset has a validation list or folder of its own."""
    calls: dict[str, list[Box]]
    """The boxes that are calls, each with the one label that it is of, by the name of each recording."""
    doubtful: dict[str, list[Box]] = field(default_factory=dict)
    """Likewise, the boxes that may be calls. They are to be learned neither as calls nor as background."""
    non_calls: dict[str, list[Box]] = field(default_factory=dict)
    """Likewise, rejected boxes and those of other sounds. A call or a doubtful box may overlap one."""
    notices: list[str]


def duration_s(audio: Path) -> float | None:
    """None if the recording cannot be read. Whoever reads its samples next reports why."""
    try:
        with AudioFile(audio) as file:
            frames = file.frames
            if frames is None:
                frames = sum(len(block) for block in file.blocks(_BLOCK_FRAMES))
            return frames / file.rate_hz
    except EsoEdgeError:
        return None


def refuse_late_boxes(recording: Recording, duration_s: float) -> None:
    """A box after the end means that the annotations are another recording's, or not in seconds."""
    latest_s = max((box.start_s for box in recording.boxes), default=0)
    if latest_s > duration_s:
        raise EsoEdgeError(
            f"{recording.annotations}: has a box at {latest_s:g} s, but {recording.name} ends at "
            f"{duration_s:g} s (times must be seconds from its start)"
        )
