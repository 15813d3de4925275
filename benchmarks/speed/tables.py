"""How fast `detections` exports bouts, and `replay --from-scores` reads scores, beside another checkout.

Usage: python benchmarks/speed/tables.py MODEL [--bouts N] [--scores N] [--against CHECKOUT] [--only NAME]

The cards and the short table are in the first release's formats, so any checkout can read them.
"""

import argparse
import json
import shutil
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from measure import measure_in_turns, print_table

from eso_edge.audio.joined import AudioFormat
from eso_edge.audio.origin import Origin
from eso_edge.bundle.folder import read_manifest
from eso_edge.bundle.manifest import Manifest
from eso_edge.replay.recording import RecordingHeader, ScoredRecording
from eso_edge.replay.saved_scores import details_text
from eso_edge.store.folders import DATABASE_NAME
from eso_edge.store.schema import MIGRATIONS

THIS_CHECKOUT = Path(__file__).parents[2]
START = datetime(2025, 1, 1)
YEAR_S = 365 * 86_400
RATE_HZ = 48_000
POSITIVE_SHARE = 0.02
ROUNDS = 3
RUN_FROM_CHECKOUT = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module("eso_edge", run_name="__main__")
"""


def write_card(folder: Path, manifest: Manifest, bouts: int, seed: int) -> None:
    """A year of bouts whose clips have been deleted to make room."""
    random = np.random.default_rng(seed)
    starts_utc = START.timestamp() + np.sort(random.uniform(0, YEAR_S, bouts))
    scores = random.uniform(0.8, 1, bouts)
    recorder = f"recorder{seed}"
    rows = (
        {
            "start_utc": round(start_utc, 3),
            "id": random.bytes(8).hex(),
            "score": score,
            "label": manifest.label,
            "model": manifest.model_id,
            "recorder": recorder,
            "stream_s": number * 31.0,
            "clip": f"{number // 1000:06}/{number:09}_gone.flac",
        }
        for number, (start_utc, score) in enumerate(zip(starts_utc.tolist(), scores.tolist(), strict=True))
    )
    statement = """
        INSERT INTO bouts VALUES (
            :start_utc, :id, 6, 5, :score, :score - 0.03, :label, :model, :recorder, 1, 1, 'closed',
            :stream_s, :clip, 2)"""
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / DATABASE_NAME)) as database, database:
        database.executescript(f"{MIGRATIONS[0]} PRAGMA user_version = 1;")
        features = json.dumps(asdict(manifest.features))
        database.execute("INSERT INTO models VALUES (?, ?)", [manifest.model_id, features])
        database.executemany(statement, rows)


def write_scores(path: Path, manifest: Manifest, rows: int, file_s: int, with_details: bool) -> None:
    """Calls of five windows each, in recordings that are not on the disk."""
    random = np.random.default_rng(0)
    windows = file_s - manifest.features.window_s + 1
    heading = "file,start_s,probability,channel,model"
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{heading},dead,details\n" if with_details else f"{heading}\n")
        for number in range(rows // windows):
            start_time = START + timedelta(seconds=2 * file_s * number)
            name = f"archive/site{number % 20}/{start_time:%Y%m%d_%H%M%S}.WAV"
            ending = f"1,{manifest.network_id}"
            if with_details:
                ending += f",0,{saved_details(number, start_time, file_s)}"
            is_call = np.repeat(random.random(windows // 5 + 1) < POSITIVE_SHARE, 5)[:windows]
            probabilities = np.where(is_call, 0.9, 0.001) + random.random(windows) / 10
            lines = (f"{name},{second},{each:.9g},{ending}\n" for second, each in enumerate(probabilities))
            file.writelines(lines)


def saved_details(number: int, start_time: datetime, file_s: int) -> str:
    origin = Origin(start_time, recorder="24F319055FDF2F5B")
    header = RecordingHeader("", origin, AudioFormat(RATE_HZ, channels=1, bits=16), checksum=f"{number:024x}")
    return details_text(ScoredRecording(header, frames=file_s * RATE_HZ, dead_s=0), series="")


def jobs(scratch: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, list[object], list[object]]]:
    """Each job's title, its command here, and its command for the other checkout."""
    model = arguments.model.absolute()
    manifest = read_manifest(model)
    if arguments.only != "scores":
        for cards in (1, 10):
            folder = scratch / f"cards{cards}"
            for seed in range(cards):
                write_card(folder / str(seed), manifest, arguments.bouts // cards, seed)
            command: list[object] = ["detections", folder]
            yield f"`detections`, {arguments.bouts:,} bouts on {cards} card(s)", command, command
        shutil.copytree(scratch / "cards1" / "0", scratch / "cards1" / "copy")
        command = ["detections", scratch / "cards1"]
        yield "The same on a card and its copy", command, command
    if arguments.only != "detections":
        for file_s in (3600, 60):
            short = scratch / "short.csv"
            full = scratch / "full.csv"
            write_scores(short, manifest, arguments.scores, file_s, with_details=False)
            write_scores(full, manifest, arguments.scores, file_s, with_details=True)
            title = f"`--from-scores`, {arguments.scores:,} rows of {file_s} s files"
            yield title, ["replay", model, "--from-scores", full], ["replay", model, "--from-scores", short]


def command_in(checkout: Path, words: list[object]) -> list[object]:
    return [sys.executable, "-c", RUN_FROM_CHECKOUT, checkout.absolute() / "runtime", *words]


def measured_rows(scratch: Path, arguments: argparse.Namespace) -> Iterator[list[str]]:
    for title, words, other_words in jobs(scratch, arguments):
        commands = [command_in(THIS_CHECKOUT, words)]
        if arguments.against:
            commands.append(command_in(arguments.against, other_words))
        cost, *other_costs = measure_in_turns(commands, ROUNDS)
        row = [title, f"{cost.cpu_s:.1f}", f"{cost.peak_mb:.0f}"]
        for other in other_costs:
            row += [f"{other.cpu_s:.1f}", f"{other.peak_mb:.0f}", f"{other.cpu_s / cost.cpu_s:.1f}"]
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--bouts", type=int, default=1_000_000)
    parser.add_argument("--scores", type=int, default=10_000_000)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--only", choices=["detections", "scores"])
    arguments = parser.parse_args()
    header = ["Job", "CPU s", "Peak MB"]
    if arguments.against:
        header += ["Other checkout: CPU s", "Peak MB", "Times as fast"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Large tables", header, measured_rows(Path(scratch), arguments))


if __name__ == "__main__":
    main()
