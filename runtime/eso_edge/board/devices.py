"""Device configs: the back end, threads, meter and memory budget of a board."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from eso_edge.board.meters import MeterKind
from eso_edge.board.probes import read_text, sysfs_root
from eso_edge.core.ranges import Range
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build, nearest, read_yaml

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the folder inside the package, and a checkout at its top.
_HOMES = (_PACKAGE / "device_configs", _PACKAGE.parent.parent / "device_configs")


@dataclass(frozen=True)
class Device:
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

    def __post_init__(self) -> None:
        if self.providers and self.backend == "tflite":
            raise ValueError("providers work only with `backend: onnx`")

    def is_this_machine(self, root: Path | None = None) -> bool:
        model = (board_model(root) or "").casefold()
        return not self.board or any(name.casefold() in model for name in self.board)


def board_model(root: Path | None = None) -> str | None:
    """The name in the device tree, such as `Raspberry Pi 4 Model B Rev 1.4`. A PC has none."""
    return read_text((root or sysfs_root()) / "firmware/devicetree/base/model")


def known_devices() -> dict[str, Path]:
    home = next(filter(Path.is_dir, _HOMES))
    return {path.stem: path for path in sorted(home.glob("*.yaml"))}


def load_device(name_or_path: str | Path, folder: Path = Path()) -> Device:
    """Load a shipped config by its name, or a user's own by its path, taken relative to `folder`."""
    known, text = known_devices(), str(name_or_path)
    path = known.get(text.casefold()) or folder / Path(text).expanduser()
    if not path.is_file():
        hint = nearest(path.stem, known)
        raise EsoEdgeError(f"{text}: is neither a YAML file nor a known device; {hint}")
    device = build(Device, read_yaml(path), path)
    return replace(device, name=device.name or path.stem)
