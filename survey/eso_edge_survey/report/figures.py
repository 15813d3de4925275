"""What the report's pictures share: their sizes, colours and axes."""

from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE = "#0072b2"
ORANGE = "#d55e00"
GREY = "#8b93a0"
NO_EFFORT = "#d5d9df"

NARROW_INCHES = 3.9
"""As wide as a phone."""
WIDE_INCHES = 10.4

_MAX_NAME_LENGTH = 18


@dataclass(frozen=True, kw_only=True)
class ResponsivePicture:
    """One picture at two widths, as data URIs. The browser shows the one that fits."""

    wide: str
    narrow: str


def small_plot() -> Axes:
    axes = Figure(figsize=(NARROW_INCHES, 2.7), layout="constrained").add_subplot()
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(axis="y", color="#e8eaed")
    return axes


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    return figure


def plain_name(name: str) -> str:
    """A site's name for a picture. Between two dollar signs, matplotlib would read a formula."""
    if len(name) > _MAX_NAME_LENGTH:
        half = _MAX_NAME_LENGTH // 2
        name = f"{name[: half - 1]}…{name[-half:]}"
    return name.encode(errors="replace").decode().replace("$", r"\$")
