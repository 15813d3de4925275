"""Read JSON Lines with one box an object, as `eso-edge replay --format jsonl` writes them."""

import json
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import open_text, top_lines
from eso_edge_datasets.annotations.box import Box
from eso_edge_datasets.annotations.verdict_columns import answer_in


def read_jsonl(path: Path) -> list[Box]:
    """A box for every line that is not empty."""
    with open_text(path) as file:
        return [_box(line, f"{path}, line {number}") for number, line in enumerate(file, 1) if line.strip()]


def has_file_key(path: Path) -> bool:
    """Whether the top lines have the keys of a box and of its recording, even if they are damaged."""
    with open_text(path) as file:
        top = "".join(top_lines(file))
    return '"start_s"' in top and '"file"' in top


def _box(line: str, place: str) -> Box:
    try:
        entry = json.loads(line)
        return Box(
            start_s=float(entry["start_s"]),
            end_s=float(entry["end_s"]),
            labels=(str(entry["label"]),) if entry.get("label") else (),
            file=str(entry.get("file") or ""),
            verdict=answer_in(str(entry.get("verdict"))),
            confidence=float(entry["max_probability"]) if "max_probability" in entry else None,
        )
    except (KeyError, TypeError, OverflowError, RecursionError) as error:
        raise EsoEdgeError(f"{place}: needs an object with the numbers start_s and end_s") from error
    except ValueError as error:
        raise EsoEdgeError(f"{place}: {error}") from error
