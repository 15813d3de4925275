"""The recorder that the status page is about, from its config or from its data folder alone."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from eso_edge.clocks import StudyClocks
from eso_edge.errors import EsoEdgeError
from eso_edge.recorder.config.file import Config
from eso_edge.recorder.status.health import RecorderFolder
from eso_edge.store.study import Study
from eso_edge.times import parse_zone


@dataclass(frozen=True)
class ShownRecorder:
    """A recorder's folder, and what else the page can know of it."""

    folder: RecorderFolder
    is_deployed: bool
    """Whether a daemon ought to run. For a card that was brought home, none is missed."""
    configured_labels: tuple[str, ...] = ()
    site: str | None = None
    """The one site of the folder's archives that is shown, if not all are."""

    @classmethod
    def from_config(cls, config: Config) -> "ShownRecorder":
        labels = []
        for model in config.model:
            # A card may come home without its bundles. Its database then tells the labels.
            try:
                labels += [manifest.label for manifest in model.manifests()]
            except (EsoEdgeError, OSError):
                labels += [model.label] if model.label else []
        return cls(RecorderFolder.from_config(config), is_deployed=True, configured_labels=tuple(labels))

    @classmethod
    def from_card(cls, data_dir: Path, site: str | None = None) -> "ShownRecorder":
        """A data folder that has no config: a card, or replayed archives, perhaps only one site of them."""
        recorder = data_dir.resolve().name
        zone: tzinfo | None = None
        # The page itself says so if the database cannot be read.
        with suppress(EsoEdgeError, ValueError), Study([data_dir]) as study:
            if last_span := study.last_span():
                recorder = last_span.recorder
            if zone_name := study.timezone_name(data_dir):
                zone = parse_zone(zone_name)
            zone = zone or StudyClocks(study, site=site).zone
        folder = RecorderFolder(data_dir=data_dir, recorder=site or recorder, zone=zone)
        return cls(folder, is_deployed=False, site=site)

    def in_zone(self, zone: tzinfo | None) -> "ShownRecorder":
        """With its times shown in `zone`, if one is given."""
        return replace(self, folder=replace(self.folder, zone=zone or self.folder.zone))

    def open_study(self, options: "PageOptions") -> Study:
        self.check_data_dir()
        return Study([self.folder.data_dir], options.archives, options.verdicts_elsewhere)

    def check_data_dir(self) -> None:
        """A folder that is not there must not pass for a recorder that has heard nothing."""
        if not self.folder.data_dir.is_dir():
            raise EsoEdgeError(
                f"{self.folder.data_dir}: no such data folder; check data_dir and that its disk is mounted, "
                "or run `eso-edge listen` first"
            )


@dataclass(frozen=True, kw_only=True)
class PageOptions:
    """What the command line says about all the data folders that are served."""

    zone: tzinfo | None = None
    day_start_hour: int | None = None
    """None leaves it to the page, which starts the days of a night's caller at noon."""
    notices: tuple[str, ...] = ()
    verdicts_elsewhere: Path | None = None
    archives: tuple[Path, ...] = ()
