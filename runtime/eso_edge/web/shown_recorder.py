"""The recorder that the status page is about, from its config or from its data folder alone."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eso_edge.bundle.folder import read_manifest
from eso_edge.console import some_of
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.status.health import RecorderFolder
from eso_edge.store.folders import find_data_folders
from eso_edge.store.reader import read_folder
from eso_edge.times import parse_zone


@dataclass(frozen=True)
class ShownRecorder:
    """A recorder's folder, and what else the page can know of it."""

    folder: RecorderFolder
    is_deployed: bool
    """Whether a daemon ought to run. For a card that was brought home, none is missed."""
    configured_labels: tuple[str, ...] = ()

    @classmethod
    def from_config(cls, config: Config) -> "ShownRecorder":
        labels = []
        for model in config.model:
            # A card may come home without its bundles. Its database then tells the labels.
            with suppress(EsoEdgeError, OSError):
                labels.append(model.label or read_manifest(model.path).label)
        return cls(RecorderFolder.from_config(config), is_deployed=True, configured_labels=tuple(labels))

    @classmethod
    def from_card(cls, path: Path) -> "ShownRecorder":
        """`path` is a data folder, or a folder that holds one."""
        data_dirs = find_data_folders(path)
        if len(data_dirs) > 1:
            raise UsageError(f"{path}: holds several data folders; name one of {some_of(data_dirs)}")
        data_dir = data_dirs[0]
        recorder = data_dir.resolve().name
        zone = None
        # The page itself says so if the database cannot be read.
        with suppress(EsoEdgeError, ValueError), read_folder(data_dir) as reader:
            if last_span := reader.last_span():
                recorder = last_span.recorder
            if zone_name := reader.timezone_name():
                zone = parse_zone(zone_name)
        return cls(RecorderFolder(data_dir=data_dir, recorder=recorder, zone=zone), is_deployed=False)

    def check_data_dir(self) -> None:
        """A folder that is not there must not pass for a recorder that has heard nothing."""
        if not self.folder.data_dir.is_dir():
            raise EsoEdgeError(
                f"{self.folder.data_dir}: no such data folder; check data_dir and that its disk is mounted, "
                "or run `eso-edge listen` first"
            )
