"""Several datasets, the conclusion, the table of thresholds, and the errors that the report plays."""

import csv
import io
import re
from base64 import b64decode

import pytest
import soundfile

from examples.soundscapes import LABEL, RATE_HZ, soundscape


@pytest.fixture
def plain(tmp_path):
    """A folder of audio without annotations, in which the model hears three calls."""
    (tmp_path / "plain").mkdir()
    soundfile.write(tmp_path / "plain" / "a.wav", soundscape(202)[0], RATE_HZ)
    return tmp_path / "plain"


def in_use(outcome):
    return next(row for row in outcome.metrics["baseline"]["plan"] if row["threshold"] == 0.8)


def test_a_plain_folder_beside_a_dataset_adds_false_alarms_and_hours(evaluate, folder, plain):
    outcome = evaluate([folder, plain])
    row = in_use(outcome)
    assert (outcome.status, row["calls"], row["calls_found"], row["false_alarms"]) == (0, 6, 6, 3)
    assert row["false_alarms_per_night"] == pytest.approx(3 * 12 * 60 / 3)
    assert row["false_alarms_per_night_low"] < 720 < row["false_alarms_per_night_high"]
    assert list(outcome.metrics["baseline"]["by_site"]) == [folder.as_posix(), plain.as_posix()]
    assert "taken to hold no calls" in outcome.err

    first, second, third = outcome.out.splitlines()[:3]
    assert first.startswith("At a threshold of 0.8, eso finds")
    assert re.search(
        r"baseline finds 6 of 6 calls \(52 to 100 %\) and gives 720 false alarms a night", second
    )
    assert "A night is 12 hours" in third


def test_each_row_of_the_plan_is_what_a_run_at_that_threshold_gives(evaluate, folder, plain):
    with (evaluate([folder, plain]).folder / "plan.csv").open(encoding="utf-8-sig") as file:
        row = list(csv.DictReader(file))[-1]
    figures = evaluate([folder, plain], "--threshold", row["threshold"]).metrics[row["bundle"]]
    assert (int(row["calls_found"]), int(row["false_alarms"])) == (figures["tp"], figures["fp"])


def test_a_split_is_taken_from_the_datasets_that_have_parts(evaluate, folder, plain):
    (folder / "validation").mkdir()
    for path in list(folder.glob("a.*")):
        path.rename(folder / "validation" / path.name)
    row = in_use(evaluate([folder, plain], "--split", "validation"))
    assert (row["calls"], row["false_alarms"]) == (3, 3)


def test_no_audio_counts_twice(evaluate, folder):
    outcome = evaluate([folder, folder])
    assert outcome.status == 2
    assert "named before it" in outcome.err


def test_folders_are_not_taken_for_noise_by_accident(evaluate, folder, plain):
    (plain / "Presence").mkdir()
    (plain / "a.wav").rename(plain / "Presence" / "a.wav")
    assert "choose a folder with --label: Presence" in evaluate([folder, plain]).err

    (plain / "Presence").rename(plain / "north")
    for table in folder.glob("*.csv"):
        table.unlink()
    assert "pass --allow-no-calls" in evaluate([folder, plain]).err
    assert "how many it finds is unknown" in evaluate([folder, plain], "--allow-no-calls").out


def test_a_doubtful_box_is_neither_hit_nor_miss_nor_false_alarm(evaluate, folder):
    sure = evaluate(folder).metrics["baseline"]
    text = (folder / "a.csv").read_text()
    (folder / "a.csv").write_text(text.replace(LABEL, f"{LABEL}?"))
    figures = evaluate(folder).metrics["baseline"]
    assert [figures[key] for key in ("calls", "tp", "fp", "fn")] == [3, 3, 0, 0]
    assert figures["negative_windows"] == sure["negative_windows"]
    assert figures["listened_s"] < sure["listened_s"]


def test_the_report_opens_with_the_conclusion_and_plays_the_errors(evaluate, folder):
    (folder / "b.csv").write_text(f"start,end,label\n0,1,{LABEL}\n")
    outcome = evaluate(folder, command=["evaluate"])
    page = (outcome.folder / "report.html").read_text(encoding="utf-8")
    assert f'<p class="answer">{outcome.out.splitlines()[0]}</p>' in page
    sounds = [
        soundfile.read(io.BytesIO(b64decode(text))) for text in re.findall(r'audio/wav;base64,([^"]+)', page)
    ]
    figures = outcome.metrics["eso"]
    assert len(sounds) == figures["fn"] + figures["fp"] == 4
    missed, rate_hz = sounds[0]
    assert (len(missed), rate_hz) == (2 * RATE_HZ, RATE_HZ)
