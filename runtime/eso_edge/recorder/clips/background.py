"""Record at set intervals, whatever the models find, so that missed calls can be counted."""

import math

from eso_edge.recorder.clips.cutter import ClipCutter
from eso_edge.recorder.clips.folder import ClipFolder, FreeBytes
from eso_edge.recorder.clips.retention import ClipContent
from eso_edge.recorder.config.file import BackgroundConfig, ClipsConfig, Config
from eso_edge.store.clips import BACKGROUND_FOLDER


class BackgroundRecorder:
    """Keeps the first `record_s` that are listened to in every `every_s`, counted from 1970 in UTC."""

    def __init__(self, config: Config, settings: BackgroundConfig, free_bytes: FreeBytes) -> None:
        self._every_s = settings.every_s
        self._title = config.recorder
        self._last_interval: float | None = None
        folder = ClipFolder(
            config.data_dir / BACKGROUND_FOLDER,
            budget_mb=settings.budget_mb,
            keep_free_mb=config.clips.keep_free_mb,
            keep_best=0,
            free_bytes=free_bytes,
        )
        cut = ClipsConfig(before_s=0, after_s=0, longest_s=settings.record_s, format=config.clips.format)
        self.cutter = ClipCutter(folder, cut, delay_s=1)

    def start_if_due(self, origin_utc: float, from_s: float, to_s: float) -> None:
        """Call for each block, with its place in the stretch, after pushing it to `cutter`."""
        # A start on a whole second gives a replay the windows that were scored live.
        for start_s in range(math.ceil(from_s), math.ceil(to_s)):
            start_utc = origin_utc + start_s
            interval = start_utc // self._every_s
            if interval != self._last_interval:
                self._last_interval = interval
                self.cutter.open(start_s, self._title, ClipContent(start_utc, label="", score=0))
