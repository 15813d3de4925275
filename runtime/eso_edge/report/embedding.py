"""Put the stylesheet and the pictures inside a report, so that the page is one file."""

from base64 import b64encode
from importlib.resources import files
from io import BytesIO
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Sharp on a high-resolution screen, where a figure is shown at about 90 pixels an inch.
_DOTS_PER_INCH = 170


def stylesheet() -> str:
    """The CSS of every report, for its `<style>` element."""
    return files("eso_edge.report").joinpath("report.css").read_text(encoding="utf-8")


def data_uri(figure: "Figure") -> str:
    """A figure as a PNG, for the `src` of an `<img>`."""
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=_DOTS_PER_INCH)
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"
