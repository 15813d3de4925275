"""JSON Lines, as `eso-edge replay --format jsonl` writes them."""

import json
from pathlib import Path

from eso_edge.errors import EsoEdgeError
from eso_edge.files.tables import open_text
from eso_edge_bench.annotations.box import Box


def read_jsonl(path: Path) -> list[Box]:
    with open_text(path) as file:
        return [_box(line, f"{path}, line {number}") for number, line in enumerate(file, 1) if line.strip()]


def _box(line: str, place: str) -> Box:
    try:
        entry = json.loads(line)
        return Box(
            float(entry["start_s"]),
            float(entry["end_s"]),
            (str(entry["label"]),) if entry.get("label") else (),
            file=str(entry.get("file") or ""),
            detected="max_probability" in entry,
        )
    except (KeyError, TypeError, RecursionError) as error:
        raise EsoEdgeError(f"{place}: needs an object with the numbers start_s and end_s") from error
    except ValueError as error:
        raise EsoEdgeError(f"{place}: {error}") from error
