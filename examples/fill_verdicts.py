"""Stand in for the tutorial's reviewer: give every bout its verdict from the synthetic study's answers.

Usage: python fill_verdicts.py BOUTS.csv ANSWERS.csv VERDICTS.csv
"""

import csv
import sys
from pathlib import Path

Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def holds_call(bout: Row, call: Row) -> bool:
    if bout["site"] != call["site"] or Path(bout["file"]).name != call["name"]:
        return False
    return float(bout["start_s"]) < float(call["end_s"]) and float(call["start_s"]) < float(bout["end_s"])


def fill_verdicts(bouts_path: Path, answers_path: Path, verdicts_path: Path) -> None:
    """Add a row for each bout that has no verdict yet. Those given on the review page stay."""
    calls = read_rows(answers_path)
    unreviewed = [bout for bout in read_rows(bouts_path) if not bout["verdict"]]
    with verdicts_path.open("a", encoding="utf-8", newline="") as file:
        verdicts = csv.writer(file)
        if file.tell() == 0:
            verdicts.writerow(["id", "verdict", "reviewer", "reviewed_at", "chosen"])
        confirmed = 0
        for bout in unreviewed:
            is_call = any(holds_call(bout, call) for call in calls)
            verdicts.writerow([bout["id"], "yes" if is_call else "no", "simulated", "", ""])
            confirmed += is_call
    print(f"{len(unreviewed)} simulated verdicts: {confirmed} yes, {len(unreviewed) - confirmed} no")


if __name__ == "__main__":
    fill_verdicts(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]))
