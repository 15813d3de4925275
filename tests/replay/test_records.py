"""The rules for recordings and verdicts, through the commands: whatever people do to their files."""

import shutil
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path
from random import Random

import numpy as np
import pytest
import soundfile

from eso_edge.audio.identity import file_checksum
from eso_edge.store.bout_audio import read_bout_audio
from eso_edge.store.study import Study
from tests.conftest import TEST_DATA
from tests.replay.conftest import add_chunk, table
from tests.signals import RATE_HZ, calls
from tests.store.folders import NOON_UTC, bout, span, write_folder

EAST = Path("archive/east/20250510_060000.wav")
WEST = Path("archive/west/20250510_060000.wav")
BRISBANE = timezone(timedelta(hours=10))


@pytest.fixture
def archive(save):
    save(EAST)
    save(WEST, calls(seed=301))


@pytest.fixture
def keep(replay):
    def run(*words, into="data"):
        outcome = replay(*words, "--data-dir", into)
        assert outcome.status == 0, outcome.err
        return outcome

    return run


def study_of(*folders):
    return Study(map(Path, folders or ["data"]))


def listened_s(*folders):
    seconds = Counter()
    for each in study_of(*folders).effort():
        seconds[each.place.site] += each.duration_s
    return seconds


def start_times(*folders):
    """Of the recordings."""
    return {each.place.site: (each.timestamp, each.has_zone) for each in study_of(*folders).effort()}


def confirm_all(folder="data"):
    rows = "".join(f"{each.id},yes\n" for each in study_of(folder).bouts())
    Path(folder, "verdicts.csv").write_text(f"id,verdict\n{rows}")


def verdicts(*folders):
    study = study_of(*folders)
    return [study.verdicts().of(each.id) for each in study.bouts()]


def convert(path, new_path, subtype="PCM_16"):
    samples, rate_hz = soundfile.read(path, dtype="int32")
    Path(new_path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(new_path, samples, rate_hz, subtype)
    Path(path).unlink()


def test_a_renamed_recording_counts_once_with_its_verdicts_at_its_new_time(save, keep, cli):
    save("archive/east/20990510_060000.wav")
    keep("archive", "--timezone", "UTC")
    confirm_all()

    Path("archive/east/20990510_060000.wav").rename("archive/east/20250510T060000+1000.wav")
    keep("archive")

    assert listened_s() == {"east": 60}
    assert start_times() == {"east": (datetime(2025, 5, 10, 6, tzinfo=BRISBANE).timestamp(), True)}
    assert verdicts() == ["yes"] * 3
    assert cli("survey", "data", "-o", "results").status == 0


def test_names_that_shift_onto_one_another_swap_no_verdicts(save, keep):
    for hour in (6, 7):
        save(f"archive/east/20250510_0{hour}0000.wav", calls(seed=294 + hour))
    keep("archive")
    before = {each.id: each.timestamp for each in study_of().bouts()}

    for hour in (7, 6):
        Path(f"archive/east/20250510_0{hour}0000.wav").rename(f"archive/east/20250510_0{hour + 1}0000.wav")
    keep("archive")

    assert {each.id: each.timestamp - 3600 for each in study_of().bouts()} == before


def test_converting_elsewhere_and_losing_the_tags_changes_nothing(archive, keep):
    add_chunk(EAST, b"guan", b"GUANO|Version: 1.0\nTimestamp: 2025-05-10T06:00:00+10:00\nSerial: A1")
    keep("archive")
    confirm_all()
    before = start_times()

    convert(EAST, "flac/east/20250510_060000.flac", "PCM_24")
    keep("flac")

    assert listened_s() == {"east": 60, "west": 60}
    assert start_times() == before
    assert verdicts() == ["yes"] * 6
    assert all(read_bout_audio(each).samples.any() for each in study_of().bouts())


@pytest.mark.parametrize("into", ["data", "data-2"])
def test_a_copy_leaves_the_recording_at_its_site(archive, keep, into):
    keep("archive")
    Path("best").mkdir()
    shutil.copy(EAST, "best/loud one.wav")

    keep("best", into=into)

    assert listened_s("data", into) == {"east": 60, "west": 60}
    assert None not in dict(start_times("data", into).values())


def test_an_edited_copy_is_another_recording_although_its_checksum_is_the_same(archive, keep, save):
    keep("archive")
    samples = calls().copy()
    samples[:RATE_HZ] = samples[RATE_HZ : 2 * RATE_HZ]
    assert file_checksum(save("archive/north/20250510_060000.wav", samples)) == file_checksum(EAST)

    keep("archive")

    assert listened_s() == {"east": 60, "west": 60, "north": 60}


def test_a_recording_that_grew_between_two_data_folders_counts_once(save, keep):
    save(EAST, calls(120)[: 60 * RATE_HZ])
    keep("archive")
    save(EAST, calls(120))

    keep("archive", into="data-2")

    assert listened_s("data", "data-2") == {"east": 120}
    assert all(read_bout_audio(each).samples.any() for each in study_of("data", "data-2").bouts())


def test_silent_recordings_are_told_apart_by_their_times(save, keep):
    for day in range(1, 6):
        save(f"archive/east/2025050{day}_060000.wav", np.zeros(10 * RATE_HZ, np.int16))
    keep("archive/east/20250503_060000.wav", "--archive", "archive")

    keep("archive")
    keep("archive", into="data-2")

    assert listened_s() == listened_s("data", "data-2") == {"east": 50}


@pytest.mark.parametrize("option", ["--timezone", "--force-timezone"])
def test_a_zone_stays_until_the_user_gives_another(save, keep, option):
    ending = "Z" if option == "--force-timezone" else ""
    save(f"archive/east/20250510T060000{ending}.wav")
    keep("archive", option, "Australia/Brisbane")
    save(f"archive/east/20250511T060000{ending}.wav", calls(seed=301))

    def hours_utc():
        return [datetime.fromtimestamp(each.timestamp, timezone.utc).hour for each in study_of().effort()]

    keep("archive")
    assert hours_utc() == [20, 20]
    assert study_of().timezone_name(Path("data")) == "Australia/Brisbane"

    keep("archive", option, "UTC+2")
    assert hours_utc() == [4, 4]
    assert study_of().timezone_name(Path("data")) == "UTC+02:00"


def test_the_zone_in_which_times_are_shown_stays_too(archive, keep):
    keep("archive", "--timezone", "UTC", "--show-timezone", "Australia/Brisbane")

    for words in ([], ["--timezone", "UTC"], ["--timezone", "UTC+1"]):
        keep("archive", *words)
        assert study_of().timezone_name(Path("data")) == "Australia/Brisbane"


@pytest.mark.parametrize("into", ["data", "data-2"])
@pytest.mark.parametrize("below", ["", "/site1"])
def test_sites_that_only_share_a_name_are_kept_apart(save, keep, into, below):
    save("parkA/site1/20250510_060000.wav")
    save("parkB/site1/20250611_060000.wav", calls(seed=301))

    keep(f"parkA{below}")
    keep(f"parkB{below}", into=into)

    assert listened_s("data", into) == {"site1 (parkA)": 60, "site1 (parkB)": 60}
    assert "kept apart" in study_of("data", into).notices()[0]


def test_one_folders_months_in_two_data_folders_are_one_site(save, keep):
    for month in (5, 6):
        save(f"archive/east/{month}/20250{month}10_060000.wav", calls(seed=295 + month))
        keep(f"archive/east/{month}", "--archive", "archive", into=f"data-{month}")

    assert listened_s("data-5", "data-6") == {"east": 120}


@pytest.mark.parametrize("second_name", ["20250510_060000.wav", "B_20250510_060030.wav"])
def test_another_card_at_the_same_mount_point_is_refused_or_kept_apart(save, keep, replay, second_name):
    save("card/20250510_060000.wav")
    keep("card", into="first")
    shutil.rmtree("card")
    save(f"card/{second_name}", calls(seed=301))

    refused = replay("card", "--data-dir", "first")
    assert refused.status == 1
    assert "another site's card" in refused.err
    assert listened_s("first") == {"card": 60}

    keep("card", into="second")
    assert listened_s("first", "second") == {"card (first)": 60, "card (second)": 60}

    assert "withdrew" in keep("card", "--forget-missing", into="first").err
    assert listened_s("first", "second") == {"card": 60}


@pytest.mark.parametrize(("second_start_s", "sites"), [(30, {"ridge (a)", "ridge (b)"}), (86_400, {"ridge"})])
def test_cards_of_one_name_are_one_site_unless_they_listened_at_once(tmp_path, second_start_s, sites):
    write_folder(tmp_path / "a" / "data", span("first"), bout("x"))
    write_folder(tmp_path / "b" / "data", span("second", NOON_UTC + second_start_s))
    shutil.copytree(tmp_path / "a", tmp_path / "backup")

    study = Study(tmp_path.glob("*/data"))

    assert {each.place.site for each in study.effort()} == sites
    (found,) = study.bouts()
    assert {folder.parent.name for folder in found.place.data_folders} == {"a", "backup"}


def test_a_later_card_at_one_mount_point_needs_the_users_word_or_the_same_serial_number(save, keep, replay):
    def mount(day, serial):
        shutil.rmtree("card", ignore_errors=True)
        path = save(f"card/Data/202505{day}_060000.wav", calls(seed=290 + day))
        add_chunk(path, b"guan", f"GUANO|Version: 1.0\nSerial: {serial}".encode())

    mount(10, "A1")
    keep("card")
    mount(11, "A1")
    keep("card")
    mount(12, "B2")

    assert "--same-sites" in replay("card", "--data-dir", "data").err
    assert listened_s() == {"Data": 120}
    keep("card", "--same-sites")
    assert listened_s() == {"Data": 180}


def test_names_that_were_mended_in_a_copy_count_once_when_the_originals_are_gone(save, keep):
    save(EAST)
    keep("archive")
    confirm_all()
    save("mended/east/20240510_060000.wav")
    keep("mended")

    shutil.rmtree("archive")
    keep("mended")

    assert listened_s() == {"east": 60}
    assert verdicts() == ["yes"] * 3
    assert {each.start_time.year for each in study_of().bouts()} == {2024}


def test_a_recording_returns_to_its_site_when_its_disk_is_back(archive, keep):
    keep("archive")
    Path("best").mkdir()
    shutil.copy(EAST, "best")
    Path("archive").rename("unplugged")
    keep("best")

    Path("unplugged").rename("archive")
    keep("archive")

    assert listened_s() == {"east": 60, "west": 60}


def test_a_large_folder_of_favourites_takes_no_recording_from_a_small_site(save, keep):
    for number, site in enumerate(["east", "north", "west"]):
        save(f"archive/{site}/20250510_060000.wav", calls(seed=300 + number)[: 9 * RATE_HZ])
        save(f"archive/{site}/20250511_060000.wav", calls(seed=310 + number)[: 9 * RATE_HZ])
        save(f"archive/best/{site}_20250510_060000.wav", calls(seed=300 + number)[: 9 * RATE_HZ])

    keep("archive")

    assert listened_s() == {"east": 18, "north": 18, "west": 18}


def test_saved_scores_bring_back_no_old_name(archive, keep):
    keep("archive", "--scores", "scores.csv")
    EAST.rename("archive/east/20240510_060000.wav")
    keep("archive")
    mended = start_times()

    keep("--from-scores", "scores.csv", "--threshold", 0.99)

    assert listened_s() == {"east": 60, "west": 60}
    assert start_times() == mended


def test_a_time_that_a_pattern_gave_stays(archive, keep):
    keep("archive", "--time-pattern", "%Y%d%m_%H%M%S")
    keep("archive")

    assert {each.start_time.month for each in study_of().bouts()} == {10}


@pytest.mark.parametrize("order", [(1, 2, 3), (3, 1, 2), (2, 3, 1)])
def test_a_clock_that_stayed_on_winter_time_does_so_across_runs(save, keep, order):
    for hour in order:
        path = save(f"archive/east/20250330_0{hour}3000.wav", calls(seed=300 + hour)[: 9 * RATE_HZ])
        keep(path, "--archive", "archive", "--timezone", "Europe/Berlin")

    starts = sorted(datetime.fromtimestamp(each.timestamp, timezone.utc) for each in study_of().effort())
    assert [start.hour for start in starts] == [0, 1, 2]


@pytest.mark.parametrize("into", ["data-schema-2", "new"])
@pytest.mark.parametrize("has_audio", [True, False])
def test_released_scores_double_nothing_in_a_released_folder(tmp_path, monkeypatch, cli, into, has_audio):
    monkeypatch.chdir(shutil.copytree(TEST_DATA / "released", tmp_path / "released"))
    before = listened_s("data-schema-2")
    if not has_audio:
        shutil.rmtree("archive")
    words = ["--from-scores", "scores-with-details.csv", "--data-dir", into]

    assert cli("replay", "bundle-format-2", *words).status == 0

    assert listened_s("data-schema-2", into) == before
    assert Counter(verdicts("data-schema-2", into))["yes"] >= 3


def test_a_deleted_recording_is_named_and_can_be_withdrawn(archive, keep):
    keep("archive")
    shutil.rmtree(EAST.parent)
    Path("archive").rename("disk")

    assert "still counts 1 recording whose audio is gone" in keep("disk").err
    assert listened_s() == {"east": 60, "west": 60}

    keep("disk", "--forget-missing")
    assert listened_s() == {"west": 60}
    assert "audio is gone" not in keep("disk").err


def test_a_moved_study_finds_its_audio_although_the_first_site_is_deleted(save, keep):
    for number in range(25):
        save(f"study/archive/a/{number}.wav", calls(seed=400 + number)[: 2 * RATE_HZ])
    save("study/archive/b/x.wav")
    keep("study/archive", into="study/data")
    shutil.rmtree("study/archive/a")

    Path("study").rename("moved")

    assert [read_bout_audio(each).samples.any() for each in study_of("moved/data").bouts()] == [True] * 3


def test_confirmed_bouts_that_another_channel_lacks_are_named_and_can_be_withdrawn(save, keep, cli):
    quiet = np.random.default_rng(0).integers(-3, 4, len(calls()), dtype=np.int16)
    save(EAST, np.stack([calls(), quiet], axis=1))
    keep("archive", "--channel", 1)
    confirm_all()

    said = keep("archive", "--channel", 2, "--min-windows", 59, "--threshold", 0.9999).err

    assert "another channel" in said
    assert "goes on counting 3 confirmed bouts" in said
    rows = table(cli("detections", "data").out)
    assert [(row["state"], row["verdict"]) for row in rows] == [("replaced", "yes")] * 3
    with Path("data/verdicts.csv").open("a") as file:
        file.write(f"{rows[0]['id']},no\n")
    assert verdicts() == ["yes"] * 2


def test_verdicts_that_are_kept_elsewhere_pass_on_too(archive, keep, cli):
    keep("archive")
    confirm_all()
    Path("data/verdicts.csv").rename("mine.csv")

    keep("archive", "--merge-gap", 60)

    rows = table(cli("detections", "data", "--verdicts", "mine.csv").out)
    assert [row["verdict"] for row in rows] == ["yes", "yes"]


def test_two_replays_into_one_new_folder_take_turns(archive, example_models):
    command = [sys.executable, "-m", "eso_edge", "replay", example_models / "eso", "--data-dir", "data"]
    runs = [subprocess.Popen([*command, path], stdout=subprocess.DEVNULL) for path in ["archive"] * 3]

    assert [run.wait() for run in runs] == [0, 0, 0]
    assert listened_s() == {"east": 60, "west": 60}


@pytest.mark.parametrize("into", ["data-schema-2", "new"])
def test_a_released_folder_knows_recordings_that_were_converted_and_renamed(tmp_path, monkeypatch, cli, into):
    monkeypatch.chdir(shutil.copytree(TEST_DATA / "released", tmp_path / "released"))
    before = listened_s("data-schema-2")
    for path in list(Path("archive/ridge").iterdir()):
        convert(path, f"archive/ridge/{path.stem.replace('2025', '2024')}.flac")

    assert cli("replay", "bundle-format-2", "archive", "--merge-gap", 8, "--data-dir", into).status == 0

    assert listened_s("data-schema-2", into) == before
    rows = table(cli("detections", "data-schema-2", into).out)
    assert [(row["start_time"], row["verdict"]) for row in rows] == [
        ("2024-04-30T20:00:03Z", "yes"),
        ("2024-04-30T20:00:44Z", "yes"),
        ("2025-05-01T20:00:02Z", "no"),
        ("2025-05-01T20:00:24Z", "yes"),
        ("2025-05-01T20:00:43Z", ""),
    ]


class Fieldwork:
    """A study that people go on changing, and what must be true of it. Each step ends with a replay."""

    def __init__(self, random, cli, models, save):
        self.random = random
        self.cli = cli
        self.models = models
        self.root = Path("study")
        self.files = {}
        self.readings = {}
        self.confirmed = []
        for number, site in enumerate(["east", "east", "west"]):
            reading = datetime(2025, 5, 10 + number % 2, 6)
            name = Path("archive", site, f"{reading:%Y%m%d_%H%M%S}.wav")
            checksum = file_checksum(save(self.root / name, calls(seed=300 + number)))
            self.files[checksum] = name
            self.readings[checksum] = reading
        self.run("eso", "archive", "data", "--timezone", "UTC+10")

    def run(self, model, archive, data, *words):
        outcome = self.cli(
            "replay", self.models / model, self.root / archive, "--data-dir", self.root / data, *words
        )
        assert outcome.status == 0, outcome.err

    def replay(self, archives=None):
        rules = self.random.choice([[], ["--threshold", 0.999], ["--merge-gap", 30], ["--min-windows", 9]])
        model = self.random.choice(["eso", "baseline"])
        data = self.random.choice(["data", "data-2"])
        for archive in archives or sorted({name.parts[0] for name in self.files.values()}):
            self.run(model, archive, data, *rules)

    def rename(self):
        checksum, name = self.random.choice(list(self.files.items()))
        self.readings[checksum] += timedelta(days=self.random.randrange(2, 400), minutes=2)
        zone = self.random.choice(["", "+1000"])
        self.files[checksum] = name.with_stem(f"{self.readings[checksum]:%Y%m%dT%H%M%S}{zone}")
        (self.root / name).rename(self.root / self.files[checksum])
        self.replay()

    def convert(self):
        checksum, name = self.random.choice(list(self.files.items()))
        archive = self.random.choice([name.parts[0], "converted"])
        suffix = ".flac" if name.suffix == ".wav" else ".wav"
        self.files[checksum] = Path(archive, *name.parts[1:]).with_suffix(suffix)
        convert(self.root / name, self.root / self.files[checksum])
        self.replay()

    def copy(self):
        (self.root / "best").mkdir()
        shutil.copy(self.root / self.random.choice(list(self.files.values())), self.root / "best")
        self.replay(["best"])
        shutil.rmtree(self.root / "best")

    def move_an_archive(self):
        archive = self.random.choice(list(self.files.values())).parts[0]
        new_name = f"disk{self.random.randrange(10**6)}"
        (self.root / archive).rename(self.root / new_name)
        for checksum, name in self.files.items():
            if name.parts[0] == archive:
                self.files[checksum] = Path(new_name, *name.parts[1:])
        self.replay()

    def move_the_study(self):
        self.root = self.root.rename(f"study{self.random.randrange(10**6)}")

    def review(self):
        study = self.study()
        unreviewed = [each for each in study.bouts() if study.verdicts().of(each.id) is None]
        with (self.root / "verdicts.csv").open("a") as file:
            for each in self.random.sample(unreviewed, min(3, len(unreviewed))):
                verdict = self.random.choice(["yes", "no"])
                file.write(f"{each.id},{verdict}\n")
                if verdict == "yes":
                    self.confirmed.append(
                        (study.recording(each.recording).checksum, each.start_s, each.end_s)
                    )

    def study(self):
        path = self.root / "verdicts.csv"
        if not path.exists():
            path.write_text("id,verdict\n")
        return Study(self.root.glob("data*"), verdicts=path)

    def check(self):
        study = self.study()
        seconds = Counter()
        for each in study.effort():
            checksum = study.recording(each.recording).checksum
            seconds[checksum] += each.duration_s
            assert each.place.site == self.files[checksum].parts[1]
            assert (
                each.timestamp - each.start_s == self.readings[checksum].replace(tzinfo=BRISBANE).timestamp()
            )
        assert seconds == dict.fromkeys(self.files, 60)
        yeses = [each for each in study.bouts() if study.verdicts().of(each.id) == "yes"]
        for checksum, start_s, end_s in self.confirmed:
            in_recording = [each for each in yeses if study.recording(each.recording).checksum == checksum]
            assert any(each.start_s < end_s and start_s < each.end_s for each in in_recording)
        assert study.verdict_notices() == []


@pytest.mark.parametrize("seed", range(8))
def test_every_second_counts_once_and_every_confirmed_call_stays_confirmed(cli, example_models, save, seed):
    random = Random(seed)
    work = Fieldwork(random, cli, example_models, save)
    steps = [work.replay, work.rename, work.convert, work.copy, work.move_an_archive, work.move_the_study]
    work.review()

    for step in random.sample([*steps, *steps, *[work.review] * 3], 15):
        step()
        work.check()
