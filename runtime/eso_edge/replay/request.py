"""What a replay is asked to do, and the checks that its options fit together."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from eso_edge.audio.origin import ClockOptions
from eso_edge.audio.search import AUDIO_SUFFIXES
from eso_edge.bundle.manifest import Overrides
from eso_edge.errors import UsageError
from eso_edge.files.atomic import PARTIAL_SUFFIX, remove_partial_files
from eso_edge.formats import Table
from eso_edge.replay.plan import PIECE_S

# File systems allow 255 bytes in a name.
_MAX_NAME_IN_CHECKPOINT = 200


@dataclass(frozen=True)
class TableOutput:
    """Where a replay's bouts or calls go."""

    table: Table
    format: str
    path: Path | None
    """None is standard output."""
    is_folder: bool = False
    """Whether each recording has a table of its own, under that path."""


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """The files that a replay is to write."""

    tables: Sequence[TableOutput]
    """That of the bouts, and perhaps that of the calls."""
    scores: Path | None
    summary: Path | None
    clips: Path | None
    clip_sample: int | None
    clip_margin_s: float
    overwrite: bool

    @property
    def plot(self) -> Path | None:
        if self.summary is None:
            return None
        return self.summary.parent / f"{self.summary.stem}.png"

    @property
    def clip_index(self) -> Path | None:
        if self.clips is None:
            return None
        return self.clips / "clips.csv"

    @property
    def files(self) -> list[Path]:
        """Those that are about all recordings."""
        tables = [table.path for table in self.tables if not table.is_folder]
        return [path for path in (*tables, self.scores, self.summary, self.plot, self.clip_index) if path]

    @property
    def has_calls(self) -> bool:
        return any(table.table == "calls" for table in self.tables)

    def remove_partial_files(self) -> None:
        """Delete what a killed run left half written."""
        for path in self.files:
            remove_partial_files(path)
        if self.clips:
            for partial_clip in self.clips.rglob(f".*.????????{PARTIAL_SUFFIX}"):
                partial_clip.unlink()


@dataclass(frozen=True, kw_only=True)
class ReplayRequest:
    """The options of `eso-edge replay`."""

    models: Sequence[Path]
    paths: Sequence[str]
    from_scores: Path | None
    outputs: Outputs
    overrides: Overrides
    teacher: Path | None
    merge_gap_s: float | None
    channel: int | None
    separate_files: bool
    clock: ClockOptions
    shown_zone: tzinfo | None
    backend: str | None
    jobs: int | None
    scheduler: str | None
    data_dir: Path | None = None
    archive: Path | None = None
    forget_missing: bool = False
    same_sites: bool = False
    piece_s: int = PIECE_S

    @property
    def keeps_results(self) -> bool:
        """Whether anything is written to a file or a data folder."""
        return bool(self.outputs.files or any(table.path for table in self.outputs.tables) or self.data_dir)

    @property
    def keeps_calls(self) -> bool:
        return self.outputs.has_calls or self.data_dir is not None

    @property
    def checkpoint(self) -> Path | None:
        """Beside the first output. A run that only prints has nowhere to keep one."""
        for table in self.outputs.tables:
            if table.path and table.is_folder:
                return table.path / f".{table.format}.resume"
        for path in self.outputs.files:
            if not _is_device(path):
                return path.with_name(f".{path.name[:_MAX_NAME_IN_CHECKPOINT]}.resume")
        if self.data_dir:
            return self.data_dir / ".replay.resume"
        return None

    def check(self, bundles: Sequence[Path]) -> None:
        """Raises `UsageError` for options that cannot work together."""
        if not self.paths and not self.from_scores:
            raise UsageError("name the recordings to replay, or saved scores with --from-scores")
        if self.outputs.clip_sample and not self.outputs.clips:
            raise UsageError("--clip-sample needs a folder: give --clips DIR")
        if self.archive and not self.data_dir:
            raise UsageError("--archive names the sites of a data folder: give --data-dir DIR")
        if (self.forget_missing or self.same_sites) and not self.data_dir:
            raise UsageError("--forget-missing and --same-sites are about a data folder: give --data-dir DIR")
        if self.from_scores and self.channel:
            raise UsageError("--channel cannot change saved scores; leave it out, or replay the audio")
        clips = self.outputs.clips
        if clips and any(_real(path).is_relative_to(_real(clips)) for path in self.paths):
            raise UsageError(f"{clips}: holds recordings to replay, so clips need another folder")
        self._check_output_names(bundles)

    def _check_output_names(self, bundles: Sequence[Path]) -> None:
        bundle_folders = {_real(bundle) for bundle in bundles}
        taken = {_real(path) for path in self.paths}
        taken |= {_real(path) for path in (self.from_scores, self.teacher) if path}
        for path in self.outputs.files:
            if _is_device(path):
                continue
            real_path = _real(path)
            if path.is_dir():
                raise UsageError(f"{path}: is a folder, but a file name is needed")
            if real_path in taken or real_path.parent in bundle_folders:
                raise UsageError(f"{path}: is an input, in a bundle or another output; choose another name")
            if real_path.suffix.lower() in AUDIO_SUFFIXES:
                raise UsageError(f"{path}: is the name of a recording; choose another name")
            taken.add(real_path)


def _is_device(path: Path) -> bool:
    """Such as /dev/null, or a pipe."""
    return path.exists() and not path.is_file() and not path.is_dir()


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
