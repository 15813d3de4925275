"""Tables of scores as people edit them."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from eso_edge.audio.identity import file_checksum
from eso_edge.audio.origin import ClockOptions
from eso_edge.bundle.folder import read_manifest
from eso_edge.replay.saved_scores import open_saved_scores
from tests.replay.conftest import spans
from tests.signals import RATE_HZ, calls


@pytest.fixture
def recall(example_models):
    def read(path):
        with open_saved_scores(Path(path), [read_manifest(example_models / "eso")]) as saved:
            return list(saved.recall(saved.inputs(None, ClockOptions(), needs_checksums=True)))

    return read


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_table_of_many_blocks_keeps_its_gaps_and_dead_windows(recall, tmp_path, is_shuffled):
    generator = np.random.default_rng(0)
    expected = {}
    lines = []
    for name, cell in [("é.wav", "é.wav"), ('b,"c".wav', '"b,""c"".wav"'), ("=d.wav", "'=d.wav")]:
        probabilities = generator.random(15_000, np.float32)
        probabilities[::500] = 0
        probabilities[7:-1:97] = np.nan
        expected[name] = probabilities
        for second in np.flatnonzero(~np.isnan(probabilities)):
            lines.append(f"{cell},{second},{probabilities[second]:.9g},{second % 1000 == 0:d}\n")
    if is_shuffled:
        random.Random(0).shuffle(lines)
    path = tmp_path / "scores.csv"
    path.write_text("".join(["File,Start (s),Probability,Dead\n", *lines, "\n"]), encoding="utf-8-sig")

    files = {scored.header.name: scored for scored in recall(path)}

    assert files.keys() == expected.keys()
    for name, scored in files.items():
        np.testing.assert_array_equal(scored.probabilities[0], expected[name])
        assert np.flatnonzero(scored.dead[0]).tolist() == list(range(0, 15_000, 1000))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.wav,1,nan,,", "probability must be from 0 to 1"),
        ("a.wav,1,1.5", "probability must be from 0 to 1"),
        ("a.wav,1,high", "must be a plain number"),
        ("a.wav,1", "must be a plain number"),
        ("a.wav,1,0,5,1,1", "more cells than the header"),
        ("a.wav,1.5,0.5", "must be a whole number"),
        ("a.wav,-1,0.5", "the start of a window"),
        ("a.wav,inf,0.5,,", "the start of a window"),
        ("a.wav,2,0.5", "listed twice"),
        ("b.wav,0,0.5,1e30", "channel must be"),
        ("b.wav,0,0.5,1,rate=1&frames=9", "details are not"),
    ],
)
def test_a_wrong_row_is_named(replay, row, cause):
    Path("s.csv").write_text(f"file,start_s,probability,channel,details\na.wav,0,0.5\n{row}\na.wav,2,0.5\n")

    outcome = replay("--from-scores", "s.csv", "-o", "b.csv")

    assert (outcome.status, Path("b.csv").exists()) == (1, False)
    assert "s.csv, line 3: " in outcome.err
    assert cause in outcome.err


def test_the_series_of_two_joined_tables_stay_apart(replay, save):
    expected = []
    for seed, site in enumerate(["east", "west"], 300):
        save(f"{site}/20230101_060000.wav", calls(seed=seed)[: 30 * RATE_HZ])
        save(f"{site}/20230101_060030.wav", calls(seed=seed)[30 * RATE_HZ :])
        expected += spans(replay(site, "--scores", f"{site}.csv").out)
    Path("both.csv").write_text(Path("east.csv").read_text() + Path("west.csv").read_text())

    assert len(expected) == 6
    assert spans(replay("--from-scores", "both.csv").out) == expected


def test_scores_keep_the_checksum_and_the_time_that_the_file_states(replay, save, recall):
    checksum = file_checksum(save("card/20230101_060000Z.wav"))
    replay("card", "--scores", "s.csv", "--force-timezone", "UTC+10")
    shutil.rmtree("card")

    (scored,) = recall("s.csv")

    assert scored.header.checksum == checksum
    assert scored.header.origin.start_time.isoformat() == "2023-01-01T06:00:00+10:00"
    assert scored.header.origin.stated_time.isoformat() == "2023-01-01T06:00:00+00:00"
