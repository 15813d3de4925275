"""The list, kept in each trained bundle, of the audio that it was fitted to and validated on.

It is a file of its own, so that a recorder need not read it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from eso_edge.bundle.folder import damaged, read_manifests

USED_AUDIO_FILE = "used_audio.json"


@dataclass(frozen=True, kw_only=True)
class UsedRecording:
    """One recording, as the file holds it. Each stretch is a start and an end, in seconds."""

    name: str
    checksum: str
    """The recording's `file_checksum`. Bundles of 0.2.0 hold another of its `checksums_of`."""
    training: list[tuple[int, int]] = field(default_factory=list)
    validation: list[tuple[int, int]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class UsedAudio:
    """The seconds that one training saw, by the checksum of each recording."""

    training: dict[str, list[range]]
    validation: dict[str, list[range]]


def write_used_audio(bundle: Path, recordings: Iterable[UsedRecording]) -> None:
    content = {
        "network": read_manifests(bundle)[0].network_id,
        "recordings": [asdict(recording) for recording in recordings],
    }
    (bundle / USED_AUDIO_FILE).write_text(json.dumps(content) + "\n", encoding="utf-8")


def read_used_audio(bundle: Path) -> UsedAudio | None:
    """None if the bundle has no such list, or one that is left over from another model."""
    path = bundle / USED_AUDIO_FILE
    if not path.is_file():
        return None
    training: dict[str, list[range]] = defaultdict(list)
    validation: dict[str, list[range]] = defaultdict(list)
    try:
        content = json.loads(path.read_bytes())
        if content["network"] != read_manifests(bundle)[0].network_id:
            return None
        for entry in content["recordings"]:
            recording = UsedRecording(**entry)
            training[recording.checksum] += [range(start, stop) for start, stop in recording.training]
            validation[recording.checksum] += [range(start, stop) for start, stop in recording.validation]
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise damaged(path, "it is not the list that `train` wrote") from error
    return UsedAudio(training=dict(training), validation=dict(validation))
