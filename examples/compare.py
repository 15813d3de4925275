"""Print the true calls of a soundscape beside the bouts that were found.

Usage: python examples/compare.py BOUTS.csv ANNOTATIONS.svl
"""

import sys
from pathlib import Path

from soundscapes import LABEL

from eso_edge.files.tables import read_table
from eso_edge_datasets.annotations import read_annotations


def print_row(call: str, bout: str) -> None:
    print(f"{call:<24}{bout}")


def compare(bouts_file: Path, annotations_file: Path) -> None:
    rows = read_table(bouts_file, {"start_s": (), "end_s": (), "max_probability": ()})
    bouts = {(row.number("start_s"), row.number("end_s")): row.number("max_probability") for row in rows}
    unmatched = set(bouts)

    def describe(spans: list[tuple[float, float]]) -> str:
        return ", ".join(f"{start:g}-{end:g} s (up to {bouts[start, end]:.2f})" for start, end in spans)

    print()
    print_row("true call (synthetic)", "bout found")
    for call in read_annotations(annotations_file):
        if LABEL in call.labels:
            found = [(start, end) for start, end in bouts if start < call.end_s and end > call.start_s]
            unmatched -= set(found)
            print_row(f"{call.start_s:.1f}-{call.end_s:.1f} s", describe(found) or "missed")
    for span in sorted(unmatched):
        print_row("none", describe([span]))


if __name__ == "__main__":
    compare(Path(sys.argv[1]), Path(sys.argv[2]))
