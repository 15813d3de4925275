"""Reading cards as they come home: read-only, damaged, or on another system."""

import os
import shutil
import subprocess
import sys
import tempfile
import unicodedata
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from eso_edge.store.card.salvage import salvage_of
from eso_edge.store.card.writer import Store
from eso_edge.store.folders import find_data_folders
from eso_edge.store.records import Selection
from eso_edge.store.study import Study
from tests.conftest import TEST_DATA
from tests.store.folders import NOON_UTC, bout, bouts_in, commit, span, table, write_folder

NOBODY = 65_534
PAGE_BYTES = 4096


@contextmanager
def read_only_copy(folder, without):
    """A copy that this process cannot write. Root can write anything, so it becomes nobody meanwhile."""
    with tempfile.TemporaryDirectory() as name:
        card = Path(name)
        for file in folder.glob("recorder.*"):
            if not file.name.endswith(without):
                shutil.copy(file, card)
                (card / file.name).chmod(0o444)
        card.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or NOBODY)
        try:
            yield card
        finally:
            os.seteuid(user)
            card.chmod(0o700)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no read-only folders")
@pytest.mark.parametrize(("lost", "count"), [((), 2), (("-shm",), 2), (("-shm", "-wal"), 1)])
def test_a_read_only_card_is_read_with_its_log(tmp_path, lost, count):
    write_folder(tmp_path, bout("in the database"))
    with closing(Store(tmp_path)) as store:
        commit(store, bout("in the log"))
        with read_only_copy(tmp_path, without=lost) as card:
            files = {file: file.read_bytes() for file in card.iterdir()}
            assert len(bouts_in(card)) == count
            assert {file: file.read_bytes() for file in card.iterdir()} == files


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no read-only folders")
@pytest.mark.parametrize("lost", [(), ("-shm",), ("-shm", "-wal")])
def test_a_read_only_schema_1_card_is_read(lost):
    with read_only_copy(TEST_DATA / "released" / "data-schema-1", without=lost) as card:
        with Study([card]) as study:
            assert study.labels() == ["whistler"]
            assert study.last_span().cause == "stopped"
        assert len(bouts_in(card)) == 3


@pytest.mark.parametrize(
    "typed", ["Écureuil roux", "écureuil ROUX ", unicodedata.normalize("NFD", "écureuil roux")]
)
def test_a_label_is_found_however_it_is_typed(tmp_path, cli, typed):
    write_folder(tmp_path, bout("a", label="écureuil roux"), bout("b", label="owl"))

    assert [row["id"] for row in table(cli("detections", tmp_path, "--label", typed))] == ["a"]


def test_an_unknown_label_gets_the_labels_that_there_are(tmp_path, cli):
    outcome = cli("detections", write_folder(tmp_path, bout("a")), "--label", "wistler")

    assert table(outcome) == []
    assert "the labels are whistler" in outcome.err


def test_rows_on_both_sides_of_the_damage_are_read_and_counted_once(tmp_path):
    rows = [bout(f"{number:04}", NOON_UTC + number) for number in range(2000)]
    write_folder(tmp_path, span("s", duration_s=10), *rows, bout("last", NOON_UTC + 5000, state="open"))
    database = tmp_path / "recorder.sqlite3"
    content = bytearray(database.read_bytes())
    page_start = content.index(b"whistlereso-1", len(content) // 2) // PAGE_BYTES * PAGE_BYTES
    content[page_start : page_start + 100] = b"\xa5" * 100
    database.write_bytes(content)

    write_folder(tmp_path, span("s", duration_s=99), bout("last", NOON_UTC + 5000))

    found = bouts_in(tmp_path)
    assert 1800 < len(found) < 2000
    assert [found[0].id, found[-2].id, found[-1].id, found[-1].state] == ["0000", "1999", "last", "closed"]
    with Study([tmp_path]) as study:
        assert study.totals() == {"whistler": len(found)}
        assert [each.duration_s for each in study.effort(Selection())] == [99]
        assert len(study.notices()) == 1


def test_a_salvage_is_shared_while_it_is_held_and_deleted_afterwards(tmp_path):
    write_folder(tmp_path, bout("a"))
    (tmp_path / "recorder.sqlite3").rename(tmp_path / "recorder.damaged-1.sqlite3")
    salvage = salvage_of(tmp_path)
    path = salvage.path
    assert len(bouts_in(tmp_path)) == 1
    assert salvage_of(tmp_path) is salvage

    del salvage

    assert not path.exists()


def test_data_folders_are_found_three_levels_down_under_any_name(tmp_path):
    folders = [write_folder(tmp_path / name) for name in ("a #1", "b/c/d%20é")]
    write_folder(tmp_path / "e/f/g/too deep")

    assert find_data_folders(tmp_path) == folders
    assert [bouts_in(folder) for folder in folders] == [[], []]


def test_the_store_needs_neither_the_recorder_nor_a_posix_module(tmp_path):
    write_folder(tmp_path, bout("a"))
    script = Path(__file__).with_name("without_posix.py")

    outcome = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True, check=False)

    assert outcome.returncode == 0, outcome.stderr
    assert "whistler" in outcome.stdout
