"""Read a Sonic Visualiser layer, which is ESO's own annotation format."""

import re
from pathlib import Path
from xml.etree import ElementTree

from eso_edge.errors import EsoEdgeError
from eso_edge.numbers import parse_number
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.labels import Verdict

# ESO's annotators may end a label with how sure they are, from 1 to 10.
_RATED_LABEL = re.compile(r"(?P<label>.*),\s*(?P<confidence>\d{1,2})")
_FULL_CONFIDENCE = 10


def read_svl(path: Path) -> list[Box]:
    """A box for every `<point>`. Its times count samples at the rate of its `<model>`."""
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise EsoEdgeError(f"{path}: is not a Sonic Visualiser layer ({error})") from error
    models = list(root.iter("model"))
    if not models:
        raise EsoEdgeError(f"{path}: is not a Sonic Visualiser layer (it has no <model>)")

    model_by_dataset = {model.get("dataset"): model for model in models}
    boxes = []
    for dataset in root.iter("dataset"):
        model = model_by_dataset.get(dataset.get("id"), models[0])
        try:
            boxes += _boxes(dataset, model)
        except ValueError as error:
            raise EsoEdgeError(f"{path}: {error}") from error
    return boxes


def _boxes(dataset: ElementTree.Element, model: ElementTree.Element) -> list[Box]:
    rate_hz = _number(model, "sampleRate")
    if rate_hz <= 0:
        raise ValueError(f"sampleRate is {rate_hz:g}")
    has_frequencies = model.get("subtype") == "box"

    boxes = []
    for point in dataset.iter("point"):
        first_sample = _number(point, "frame")
        samples = _number(point, "duration", default="0")
        label, verdict = _label_and_verdict(point)
        box = Box(
            start_s=first_sample / rate_hz,
            end_s=(first_sample + samples) / rate_hz,
            labels=(label,) if label else (),
            verdict=verdict,
            band_hz=_band_hz(point) if has_frequencies else None,
        )
        boxes.append(box)
    return boxes


def _label_and_verdict(point: ElementTree.Element) -> tuple[str, Verdict | None]:
    label = point.get("label", "").strip()
    rated = _RATED_LABEL.fullmatch(label)
    if rated is None:
        return label, None
    return rated["label"].strip(), None if int(rated["confidence"]) == _FULL_CONFIDENCE else "unsure"


def _band_hz(point: ElementTree.Element) -> tuple[float, float] | None:
    low_hz = _number(point, "value", default="0")
    height_hz = _number(point, "extent", default="0")
    if height_hz <= 0:
        return None
    return low_hz, low_hz + height_hz


def _number(element: ElementTree.Element, attribute: str, default: str = "") -> float:
    text = element.get(attribute, default)
    number = parse_number(text)
    if number is None:
        raise ValueError(f"a <{element.tag}> has {attribute}={text!r}, but needs a number there")
    return number
