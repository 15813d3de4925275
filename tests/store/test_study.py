import shutil
from collections import Counter
from datetime import timedelta

import numpy as np
import pytest
import soundfile

from eso_edge.core.settings import BoutRules
from eso_edge.store.bout_audio import MissingAudioError, read_bout_audio
from eso_edge.store.folders import find_data_folders
from eso_edge.store.records import Cause, Selection, StoredModel
from eso_edge.store.study import Study
from tests.conftest import TEST_DATA
from tests.store.archives import FEATURES_JSON, MODEL_ID, NOON, recording, write_archive
from tests.store.folders import NOON_UTC, bout, span, write_folder


def listened_s(study):
    totals = Counter()
    for each in study.effort():
        if each.is_listening:
            totals[each.place.site, each.label] += each.duration_s
    return totals


def test_cards_and_archives_read_alike(tmp_path):
    card = write_folder(tmp_path / "card", bout("a"), span("s"))
    data = write_archive(
        tmp_path / "data",
        recording("east/may/zoned.wav", bouts=[(10, 5, 0.9)], dead=[(30, 20)]),
        recording("east/may/zoned.wav", label="owl"),
        recording("unzoned.wav", NOON.replace(tzinfo=None), bouts=[(1, 5, 0.9)], recorder="2453AC"),
        recording("undated.wav", None, bouts=[(2, 5, 0.9)]),
    )
    study = Study([card, data])
    assert {each.place.site: each.start_time for each in study.bouts()} == {
        "ridge": NOON,
        "east": NOON + timedelta(seconds=10),
        "2453AC": NOON.replace(tzinfo=None, second=1),
        "archive": None,
    }
    assert listened_s(study) == {
        ("ridge", "whistler"): 60,
        ("east", "whistler"): 40,
        ("east", "owl"): 60,
        ("2453AC", "whistler"): 60,
        ("archive", "whistler"): 60,
    }
    assert study.labels() == ["owl", "whistler"]
    assert study.models()[MODEL_ID].rules == BoutRules(threshold=0.8, min_windows=3)
    later = Selection(since_utc=NOON_UTC + 5, label="Whistler")
    assert [each.place.site for each in study.bouts(later)] == ["east"]


def test_copies_count_once_and_the_latest_replay_wins(tmp_path):
    data = write_archive(tmp_path / "data", recording("a/x.wav", bouts=[(10, 5, 0.9), (30, 5, 0.8)]))
    write_folder(data, bout("a"), span("s"))
    backup = shutil.copytree(data, tmp_path / "backup")
    write_archive(data, recording("a/x.wav", bouts=[(11, 4, 0.9)]))
    for folders in ([data, backup], [backup, data, data]):
        study = Study(folders)
        assert sorted(each.start_s for each in study.bouts()) == [0, 11]
        assert sorted(each.start_s for each in study.bouts(with_replaced=True)) == [0, 10, 11, 30]
        assert listened_s(study) == {("a", "whistler"): 60, ("ridge", "whistler"): 60}


def test_audio_is_read_across_joined_files_and_after_a_move(tmp_path):
    archive = tmp_path / "study" / "archive"
    archive.mkdir(parents=True)
    samples = np.random.default_rng(0).integers(-9000, 9000, 30 * 8000, dtype=np.int16)
    for name, part in zip("abc", np.split(samples, 3), strict=True):
        soundfile.write(archive / f"{name}.wav", part, 8000)
    write_archive(
        tmp_path / "study" / "data",
        recording("a.wav"),
        recording("b.wav", bouts=[(1, 11, 0.9)], continues="a.wav"),
        recording("c.wav", continues="b.wav"),
        archive=archive,
    )
    together = (tmp_path / "study").rename(tmp_path / "moved")
    (found,) = Study([together / "data"]).bouts()
    audio = read_bout_audio(found, context_s=2)
    assert audio.bout_start_s == 2
    np.testing.assert_array_equal(audio.samples * 32768, samples[9 * 8000 : 24 * 8000])

    apart = (together / "archive").rename(tmp_path / "elsewhere")
    with pytest.raises(MissingAudioError, match="--archive"):
        read_bout_audio(found)
    (found,) = Study([together / "data"], archives=[apart]).bouts()
    assert len(read_bout_audio(found, max_s=3).samples) == 3 * 8000

    soundfile.write(apart / "b.wav", samples[:80_000], 8000)
    with pytest.raises(MissingAudioError, match="another recording"):
        read_bout_audio(found)


def test_a_card_has_effort_for_a_label_only_while_it_listened_for_it(tmp_path):
    whistler = StoredModel("first", "whistler", FEATURES_JSON)
    owl = StoredModel("second", "owl", FEATURES_JSON)
    write_folder(tmp_path, span("1"), models=[whistler])
    write_folder(tmp_path, span("2", NOON_UTC + 100, 7), models=[whistler, owl])
    write_folder(tmp_path, span("3", NOON_UTC + 200, 1), models=[owl])
    assert listened_s(Study([tmp_path])) == {("ridge", "whistler"): 67, ("ridge", "owl"): 8}


def test_the_status_pages_queries_can_include_an_archive(tmp_path):
    write_archive(
        tmp_path,
        recording("east/x.wav", bouts=[(10, 5, 0.9)], dead=[(40, 20)]),
        recording("east/x.wav", label="owl", dead=[(40, 20)]),
        recording("undated.wav", None, bouts=[(2, 5, 0.9)]),
    )
    study = Study([tmp_path])

    (latest,) = study.latest_bouts(Selection(), limit=5)
    assert (latest.timestamp, latest.place.site) == (NOON_UTC + 10, "east")
    assert study.totals(Selection(site="east")) == {"whistler": 1}
    assert study.totals(Selection(site="west")) == {}
    assert [each.duration_s for each in study.spans(Selection(label="owl"))] == [40, 20]
    assert study.find_bouts([latest.id]) == [latest]


def test_effort_can_leave_out_causes(tmp_path):
    card = write_folder(tmp_path / "card", span("1"), span("2", NOON_UTC + 60, cause="off schedule"))
    data = write_archive(tmp_path / "data", recording("x.wav", dead=[(0, 20)]))
    for folders in ([card, data], [card, shutil.copytree(card, tmp_path / "copy"), data]):
        spans = Study(folders).effort(without_causes=[Cause.SCHEDULE, Cause.DEAD])
        assert sorted(each.duration_s for each in spans) == [40, 60]


def test_the_search_passes_over_deleted_folders(tmp_path):
    for name in ("$RECYCLE.BIN/S-1/$R1", ".Trashes/501/data", "data"):
        write_folder(tmp_path / name, span("1"))
    assert find_data_folders(tmp_path) == [tmp_path / "data"]


def test_a_schema_1_card_is_read_as_it_is_and_can_take_an_archive(tmp_path):
    card = shutil.copytree(TEST_DATA / "released" / "data-schema-1", tmp_path / "card")
    bouts = list(Study([card]).bouts())
    listened = listened_s(Study([card]))
    assert [label for _site, label in listened] == ["whistler"]
    assert [read_bout_audio(each).samples.any() for each in bouts] == [True] * 3

    write_archive(card, recording("east/x.wav", label="owl"))
    assert list(Study([card]).bouts()) == bouts
    assert listened_s(Study([card])) == {**listened, ("east", "owl"): 60}


def test_a_card_that_becomes_unreadable_is_named_and_hides_no_other(tmp_path):
    cards = [write_folder(tmp_path / name, bout(name, recorder=name)) for name in ("ridge", "valley")]
    study = Study(cards, keeps_going=True)

    (cards[0] / "recorder.sqlite3").write_text("no database" * 100)

    for order in (None, "time"):
        assert [each.id for each in study.bouts(order=order)] == ["valley"]
    assert list(study.faults) == [cards[0]]
