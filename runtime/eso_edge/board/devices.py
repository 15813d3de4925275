"""Device configs: the back end, threads, meter, power and memory budget of a board."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from eso_edge.board.meters import MeterKind
from eso_edge.board.probes import read_text, sysfs_root
from eso_edge.core.ranges import Range
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build, nearest, read_yaml

_PACKAGE = Path(__file__).parent.parent
_CONFIGS_IN_WHEEL = _PACKAGE / "device_configs"
_CONFIGS_IN_CHECKOUT = _PACKAGE.parent.parent / "device_configs"


class DetectorOptions(TypedDict):
    """The keyword arguments of `Detector` that a device decides."""

    backend: str | None
    threads: int
    providers: tuple[str, ...]


@dataclass(frozen=True)
class Device:
    """A device config: how to run and measure a model on one kind of board."""

    name: str = ""
    board: tuple[str, ...] = ()
    """The machine is this board if its model name holds one of these. Empty means any machine."""
    backend: Literal["onnx", "tflite"] | None = None
    """None means ONNX Runtime, or TFLite where that is not installed."""
    providers: tuple[str, ...] = ()
    threads: Annotated[int, Range(1, 256)] = 1
    cores: Annotated[int, Range(1, 4096)] | None = None
    meter: MeterKind = "auto"
    ram_budget_mb: Annotated[float, Range(1)] | None = None
    idle_watts: Annotated[float, Range(0.001, 1000)] | None = None
    """The user's own figure for the whole recorder, while it computes nothing."""
    busy_watts: Annotated[float, Range(0.001, 1000)] | None = None
    """The user's own figure for the whole recorder, with one core fully busy."""

    def __post_init__(self) -> None:
        if self.providers and self.backend == "tflite":
            raise ValueError("providers work only with `backend: onnx`")
        if self.idle_watts is None and self.busy_watts is None:
            return
        if self.idle_watts is None or self.busy_watts is None:
            raise ValueError("give both idle_watts and busy_watts, or neither")
        if self.busy_watts < self.idle_watts:
            raise ValueError("busy_watts includes idle_watts, so it cannot be less")

    def detector_options(self, backend: str | None = None) -> DetectorOptions:
        """For `Detector(bundle, **options)`. A `backend` takes the place of the device's own."""
        backend = backend or self.backend
        providers = self.providers
        if backend == "tflite":
            providers = ()
        return DetectorOptions(backend=backend, threads=self.threads, providers=providers)

    def watts_at(self, cpu_share: float) -> float | None:
        """The mean power with this share of one core busy, from the user's own figures. None without them."""
        if self.idle_watts is None or self.busy_watts is None:
            return None
        return self.idle_watts + cpu_share * (self.busy_watts - self.idle_watts)

    def is_this_machine(self, root: Path | None = None) -> bool:
        if not self.board:
            return True
        model = (board_model(root) or "").casefold()
        return any(name.casefold() in model for name in self.board)


def board_model(root: Path | None = None) -> str | None:
    """The name in the device tree, such as `Raspberry Pi 4 Model B Rev 1.4`. A PC has none."""
    return read_text((root or sysfs_root()) / "firmware/devicetree/base/model")


def known_devices() -> dict[str, Path]:
    """The configs that come with eso-edge, by name."""
    folder = _CONFIGS_IN_WHEEL
    if not folder.is_dir():
        folder = _CONFIGS_IN_CHECKOUT
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_device(name_or_path: str | Path, folder: Path = Path()) -> Device:
    """Load a shipped config by its name, or a user's own by its path, taken relative to `folder`."""
    known = known_devices()
    path = known.get(str(name_or_path).casefold())
    if path is None:
        path = folder / Path(name_or_path).expanduser()
    if not path.is_file():
        hint = nearest(path.stem, known)
        raise EsoEdgeError(f"{name_or_path}: is neither a YAML file nor a known device; {hint}")
    device = build(Device, read_yaml(path), path)
    return replace(device, name=device.name or path.stem)
