"""What a replay is asked to do, and the checks that it can do so without harm."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from eso_edge.audio.search import AUDIO_SUFFIXES
from eso_edge.errors import UsageError
from eso_edge.files.guard import OutputGuard


@dataclass(frozen=True)
class Request:
    """The options of `eso-edge replay`, under the same names."""

    models: Sequence[Path]
    paths: Sequence[str]
    output: Path | None
    per_file: bool
    format: str
    scores: Path | None
    from_scores: Path | None
    summary: Path | None
    clips: Path | None
    clip_sample: int | None
    clip_margin_s: float
    overwrite: bool
    label: str | None
    threshold: float | None
    min_windows: int | None
    merge_gap_s: float | None
    channel: int | None
    zone: tzinfo | None
    backend: str | None
    jobs: int | None
    scheduler: str | None

    @property
    def plot(self) -> Path | None:
        return self.summary and self.summary.parent / f"{self.summary.stem}.png"

    @property
    def clip_index(self) -> Path | None:
        return self.clips and self.clips / "clips.csv"

    @property
    def output_files(self) -> list[Path]:
        """The outputs whose names are known before the run."""
        table = None if self.per_file else self.output
        return [path for path in (table, self.scores, self.summary, self.plot, self.clip_index) if path]

    @property
    def checkpoint(self) -> Path | None:
        """Beside the first output. A run that only prints has nowhere to keep one."""
        if self.per_file and self.output:
            return self.output / f".{self.format}.resume"
        files = [path for path in self.output_files if path.is_file() or not path.exists()]
        return files[0].with_name(f".{files[0].name[:200]}.resume") if files else None

    def check(self, bundles: Sequence[Path], guard: OutputGuard) -> None:
        if not self.paths and not self.from_scores:
            raise UsageError("name the recordings to replay, or saved scores with --from-scores")
        if self.per_file and not self.output:
            raise UsageError("--per-file needs a folder: give -o DIR")
        if self.clip_sample and not self.clips:
            raise UsageError("--clip-sample needs a folder: give --clips DIR")
        if self.from_scores and self.channel:
            raise UsageError("--channel cannot change saved scores; leave it out, or replay the audio")
        if self.clips and any(_real(Path(path)).is_relative_to(_real(self.clips)) for path in self.paths):
            raise UsageError(f"{self.clips}: holds recordings to replay, so clips need another folder")
        taken = {_real(path) for path in (*map(Path, self.paths), self.from_scores) if path}
        for path in self.output_files:
            real = _real(path)
            if path.exists() and not path.is_file() and not path.is_dir():
                continue  # Such as /dev/null.
            if path.is_dir():
                raise UsageError(f"{path}: is a folder, but a file name is needed")
            if real in taken or real.parent in map(_real, bundles):
                raise UsageError(f"{path}: is an input, in a bundle or another output; choose another name")
            if real.suffix.lower() in AUDIO_SUFFIXES:
                raise UsageError(f"{path}: is the name of a recording; choose another name")
            taken.add(real)
            guard.check(path)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
