"""Take files' scores from a saved table, so that other rules can be tried without decoding."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from eso_edge.audio.identity import file_checksum
from eso_edge.audio.joined import AudioFormat
from eso_edge.audio.origin import ClockOptions, Origin, with_users_zone
from eso_edge.bundle.manifest import Manifest
from eso_edge.replay.find import is_file
from eso_edge.replay.headers import RecordingHeader, read_header, unreadable_header
from eso_edge.replay.saved_details import SavedDetails
from eso_edge.replay.scored import ScoredRecording
from eso_edge.replay.scores_table import SavedFile, read_scores


class SavedScores:
    """The table of `--from-scores`, held in memory."""

    def __init__(self, path: Path, manifests: Sequence[Manifest], clock: ClockOptions) -> None:
        self._path = path
        self._manifests = manifests
        self._clock = clock
        self._files = read_scores(path, [manifest.network_id for manifest in manifests])
        self.names = list(self._files)

    @property
    def has_joined_files(self) -> bool:
        return any(file.details and file.details.offset_frames for file in self._files.values())

    @property
    def run_fingerprint(self) -> int | None:
        """The output guard's number for the recordings that were scored, if the table says."""
        fingerprints = {file.details.run_fingerprint for file in self._files.values() if file.details}
        return sum(fingerprints) if fingerprints else None

    def fingerprint_of(self, name: str) -> int | None:
        details = self._details(name)
        return details.fingerprint if details else None

    def checksums(self, names: Sequence[str]) -> dict[str, str]:
        """As the table has them. Where it does not say, those of the files that are there."""
        checksums = {}
        for name in names:
            details = self._details(name)
            if checksum := details.checksum if details else file_checksum(name):
                checksums[name] = checksum
        return checksums

    def recall(self, names: Sequence[str], checksums: Mapping[str, str]) -> Iterator[ScoredRecording]:
        """Give these files' scores, with those of each series together and in the order of time."""
        for scored in self._recall(names):
            scored.header.checksum = checksums.get(scored.header.name, "")
            yield scored

    def _recall(self, names: Sequence[str]) -> Iterator[ScoredRecording]:
        names_by_series: dict[Hashable, list[str]] = {}
        for name in names:
            details = self._details(name)
            series = (details.run_fingerprint, details.series) if details else name
            names_by_series.setdefault(series, []).append(name)
        for series_names in names_by_series.values():
            in_series = {name: details for name in series_names if (details := self._details(name))}
            if in_series:
                yield from self._recall_series(in_series)
            else:
                yield self._recall_without_details(series_names[0])

    def _details(self, name: str) -> SavedDetails | None:
        file = self._files.get(name)
        return file.details if file else None

    def _recall_series(self, series: dict[str, SavedDetails]) -> Iterator[ScoredRecording]:
        names = sorted(series, key=lambda name: series[name].offset_frames)
        last = series[names[-1]]
        for name in names:
            details = series[name]
            header = self._saved_header(name, details)
            header.ends_series = details is last
            file = self._files[name]
            yield ScoredRecording(
                header=_with_saved_channel(header, file),
                frames=details.frames,
                probabilities=file.probability_arrays(),
                dead=file.dead_arrays(),
                dead_s=details.dead_s,
                damage=f"{name}: {details.damage}" if details.damage else "",
                series_frames=last.offset_frames + last.frames,
            )

    def _saved_header(self, name: str, details: SavedDetails) -> RecordingHeader:
        """What the table says stands. The file adds its format, for clips, and a time if none was saved."""
        if details.start_time:
            stated_time = details.stated_time or details.start_time
            origin = Origin(details.start_time, details.recorder, stated_time=stated_time)
            origin = with_users_zone(origin, self._clock)
            header = read_header(name, None, self._clock) if is_file(name) else RecordingHeader(name, origin)
            header.origin = origin
        else:
            header = self._header_on_disk(name)
            header.origin = replace(header.origin, recorder=details.recorder)
        if header.rate_hz != details.rate_hz:
            header.audio_format = AudioFormat(details.rate_hz, channels=1, bits=None)
        header.frames = details.frames
        header.error = ""
        header.fingerprint = details.fingerprint
        header.saved_checksum = details.byte_checksum
        header.offset_frames = details.offset_frames
        return header

    def _recall_without_details(self, name: str) -> ScoredRecording:
        header = self._header_on_disk(name)
        file = self._files.get(name)
        if file is None:
            return self._recall_without_rows(header)
        if header.error:
            header.error = ""
            header.notices = (
                "its audio cannot be read, so its length and time come from its scores and name",
            )
            rate_hz = max(manifest.features.rate_hz for manifest in self._manifests)
            header.audio_format = AudioFormat(rate_hz, channels=1, bits=None)
        scored_s = max(
            len(probabilities) + manifest.features.window_s - 1
            for probabilities, manifest in zip(file.probabilities, self._manifests, strict=True)
            if probabilities
        )
        frames = max(header.frames or 0, scored_s * header.rate_hz)
        return ScoredRecording(
            header=_with_saved_channel(header, file),
            frames=frames,
            probabilities=file.probability_arrays(),
            dead=file.dead_arrays(),
            series_frames=frames,
        )

    def _recall_without_rows(self, header: RecordingHeader) -> ScoredRecording:
        """That is right only for a file that is shorter than a window."""
        frames = header.frames or 0
        shortest_window_s = min(manifest.features.window_s for manifest in self._manifests)
        if not header.error and frames >= shortest_window_s * header.rate_hz:
            header.error = f"{header.name}: has no scores under that name in {self._path}"
        if header.error:
            return ScoredRecording(header)
        return ScoredRecording(
            header=header,
            frames=frames,
            probabilities=[np.empty(0, np.float32) for _ in self._manifests],
            dead=[np.empty(0, np.bool_) for _ in self._manifests],
            series_frames=frames,
        )

    def _header_on_disk(self, name: str) -> RecordingHeader:
        if not is_file(name):
            return unreadable_header(name, f"{name}: is not a file", self._clock)
        return read_header(name, None, self._clock)


def _with_saved_channel(header: RecordingHeader, file: SavedFile) -> RecordingHeader:
    if file.has_channel:
        header.channel = file.channel
    return header
