"""The pictures of a report: their sizes, colours and axes, and how they get into the page."""

from base64 import b64encode
from dataclasses import dataclass
from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# People with any common colour blindness can tell these apart.
GREY = "#6b7280"
BLUE = "#0072b2"
ORANGE = "#d55e00"
GREEN = "#009e73"
PALETTE = (GREY, BLUE, ORANGE, GREEN, "#cc79a7", "#e69f00")

NARROW_INCHES = 3.9
"""As wide as a phone."""
WIDE_INCHES = 10.4

_GRID_COLOUR = "#e8eaed"
# Sharp on a high-resolution screen, where a figure is shown at about 90 pixels an inch.
_DOTS_PER_INCH = 170


@dataclass(frozen=True, kw_only=True)
class ResponsivePicture:
    """One picture at two widths, as data URIs. The browser shows the one that fits."""

    wide: str
    narrow: str


def new_plot(height_inches: float = 2.7, *, grid: bool = True) -> tuple[Figure, Axes]:
    """A plot that stays readable on a phone. On a wider screen several stand side by side."""
    figure = Figure(figsize=(NARROW_INCHES, height_inches), layout="constrained")
    axes = figure.add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    if grid:
        axes.set_axisbelow(True)
        axes.grid(axis="y", color=_GRID_COLOUR)
    return figure, axes


def data_uri(figure: Figure) -> str:
    """A figure as a PNG, for the `src` of an `<img>`."""
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH)
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
