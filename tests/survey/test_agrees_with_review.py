"""`survey` reads the verdicts as `review` does, wherever the audio is and however a label is spelt."""

from datetime import date, timedelta, timezone

import numpy as np
import pytest
import soundfile

from eso_edge.review.label_bouts import BoutFilter
from eso_edge.review.session import ReviewSession
from eso_edge.store.study import Study
from eso_edge.store.verdicts import Chosen, Verdict
from eso_edge_survey import survey
from tests.store.archives import NOON, recording, write_archive

DAYS = 4
BOUTS = [(5 * number, 3, 0.9) for number in range(30)]


def curve_of(data, **options):
    return survey(data, **options).labels["whistler"].verification.precision_curve


def confirm_sample(data, wanted, count):
    session = ReviewSession(Study([data]), zone=timezone.utc)
    for bout in session.upcoming("whistler", Chosen.SAMPLE, wanted, count, tab="").bouts:
        session.record(bout, Verdict.YES, Chosen.SAMPLE, reviewer="")
    return session.precision("whistler").points


@pytest.fixture
def archive(tmp_path):
    """A recording a day, with its data folder beside it. What the files hold does not matter."""
    names = [f"north/{day}.wav" for day in range(DAYS)]
    recordings = [recording(name, NOON + timedelta(days=day), 200, BOUTS) for day, name in enumerate(names)]
    (tmp_path / "archive" / "north").mkdir(parents=True)
    for day, name in enumerate(names):
        soundfile.write(tmp_path / "archive" / name, np.random.default_rng(day).normal(0, 0.1, 8000), 8000)
    write_archive(tmp_path / "data", *recordings)
    return tmp_path / "archive"


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_one_days_verdicts_do_not_stand_for_all_once_the_disk_is_unplugged(
    archive, tmp_path, leaves_mount_point
):
    data = tmp_path / "data"
    points = confirm_sample(data, BoutFilter(last_day=date(2026, 3, 1)), count=len(BOUTS))
    assert points[-1].verdicts < 10
    assert curve_of(data) == points

    archive.rename(tmp_path / "elsewhere")
    if leaves_mount_point:
        archive.mkdir()
    assert curve_of(data) == points


def test_the_sample_passes_over_deleted_recordings_also_in_a_moved_archive(archive, tmp_path):
    data = tmp_path / "data"
    (archive / "north" / "0.wav").unlink()
    points = confirm_sample(data, BoutFilter(), count=40)
    assert points[-1].verdicts == 40
    assert curve_of(data) == points

    moved = archive.rename(tmp_path / "elsewhere")
    assert curve_of(data, archives=[moved]) == points


def test_a_label_in_two_letter_cases_is_one_species(tmp_path):
    folders = [
        write_archive(tmp_path / "a", recording("north/a.wav", bouts=BOUTS[:2], label="Whistler")),
        write_archive(tmp_path / "b", recording("south/b.wav", bouts=BOUTS[:3], label="whistler")),
    ]
    reviewed = {label: len(each.bouts) for label, each in ReviewSession(Study(folders)).by_label.items()}
    surveyed = {label: each.counts.total("bouts") for label, each in survey(folders).labels.items()}
    assert reviewed == surveyed == {"Whistler": 5}
