"""Reading and appending to verdicts.csv."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from eso_edge.errors import EsoEdgeError
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow
from eso_edge.store.verdicts.file import VerdictFiles

NEW_ROW = VerdictRow(
    id="cc",
    verdict=Verdict.UNSURE,
    reviewer="=Zoë; R, K",
    reviewed_at="2026-03-01T05:30:00Z",
    chosen=Chosen.BEST,
    other_species="Tawny Owl",
    note='-far, "faint"; twice',
)


def read_verdicts(paths, bout_ids):
    return VerdictFiles([path.parent for path in paths]).read(lambda: bout_ids)


def append_verdict(path, row):
    files = VerdictFiles([path.parent])
    files.append(path.parent, row)


def read(path, bout_ids=()):
    return {bout_id: row.verdict.value for bout_id, row in read_verdicts([path], bout_ids).by_id.items()}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "verdicts.csv"


@pytest.mark.parametrize(
    "content",
    [
        b"id,verdict\naa,yes\nbb,no\n",
        b"id,verdict\naa,yes\nbb,no",
        b"\xef\xbb\xbfID;Verdict\r\nAA;Yes\r\n;\r\nbb; NO \r\n",
        b"Owls, 2026\n\nverdict\tnote\tid\ny\tloud\taa\nn\t\tbb\n\t\tdd\n",
        b"id,verdict,reviewer\raa,TRUE,Ren\xe9\rbb,FALSE,\r",
        b'"id","verdict",,\n"aa","yes",,\n"bb","no",,\n',
        b"id,verdict\naa,yes,\nbb,no,\n",
        b"id,verdict,reviewed_at\naa,1.0,NA\nbb,0.0,NA\ndd,NA,NA\nee,nan,\n",
    ],
)
def test_a_file_as_people_save_it_is_read_and_appended_to(path, content):
    path.write_bytes(content)
    assert read(path) == {"aa": "yes", "bb": "no"}
    append_verdict(path, NEW_ROW)
    assert read(path) == {"aa": "yes", "bb": "no", "cc": "unsure"}
    assert read_verdicts([path], []).by_id["cc"] == NEW_ROW
    assert b"'=Zo" in path.read_bytes()


@pytest.mark.parametrize("content", [None, b"", b"\xef\xbb\xbf\r\n", b"id,verdict"])
def test_the_first_verdict(path, content):
    if content is not None:
        path.write_bytes(content)
        assert read(path) == {}
    append_verdict(path, NEW_ROW)
    header = path.read_text(encoding="utf-8-sig").splitlines()[0]
    assert header == "id,verdict,reviewer,reviewed_at,chosen,other_species,note"
    assert read(path) == {"cc": "unsure"}


def test_another_table_is_left_alone(path):
    path.write_text("site,latitude\n")
    with pytest.raises(EsoEdgeError, match="no column id"):
        append_verdict(path, NEW_ROW)
    assert path.read_text() == "site,latitude\n"


def give_on_the_page(path, bout_id, verdict, hour):
    files = VerdictFiles([path.parent])
    row = VerdictRow(id=bout_id, verdict=Verdict(verdict), reviewed_at=f"2026-03-01T{hour:02}:00:00Z")
    files.append(path.parent, row, files.read().latest.get(bout_id))


@pytest.mark.parametrize("old_copy", ["id,verdict\naa,no\n", "id;verdict;when\naa;no;01.02.2026 10:00\n"])
def test_saving_an_old_copy_loses_no_verdict_from_the_page(path, old_copy):
    path.write_text(old_copy)
    give_on_the_page(path, "aa", "yes", hour=5)
    give_on_the_page(path, "bb", "no", hour=6)
    assert read_verdicts([path], []).notices == []

    path.write_text(old_copy + old_copy.splitlines()[1].replace("aa", "cc"))

    assert read(path) == {"aa": "yes", "bb": "no", "cc": "no"}
    assert "lacks 2 verdicts from the review page" in read_verdicts([path], []).notices[0]


def test_a_verdict_from_the_page_can_be_changed_or_withdrawn_in_a_spreadsheet(path):
    give_on_the_page(path, "aa", "yes", hour=5)
    give_on_the_page(path, "bb", "no", hour=6)

    path.write_text(path.read_text().replace("aa,yes", "aa,unsure").replace("bb,no", "bb,"))
    assert read(path) == {"aa": "unsure"}

    path.write_text("id,verdict\naa,no\nbb,no\n")
    assert read(path) == {"aa": "no", "bb": "no"}


def test_a_withdrawal_takes_back_all_earlier_rows_and_outlasts_an_old_copy(path):
    give_on_the_page(path, "aa", "yes", hour=5)
    give_on_the_page(path, "aa", "no", hour=6)
    old_copy = path.read_text()
    give_on_the_page(path, "aa", "withdrawn", hour=7)
    assert read(path) == {}

    path.write_text(old_copy)
    assert read(path) == {}
    give_on_the_page(path, "aa", "unsure", hour=8)
    assert read(path) == {"aa": "unsure"}


@pytest.mark.parametrize("older", ["2026-02-01 10:00", "2026/2/1", "2026-02-01T10:00:00Z"])
def test_the_latest_verdict_counts_though_its_time_has_no_zone(path, older):
    path.write_text(f"id,verdict,reviewed_at\naa,yes,2026-02-03 09:00\naa,no,{older}\n")
    assert read(path) == {"aa": "yes"}


def test_typed_verdicts_that_differ_need_times_that_can_be_ordered(path):
    path.write_text("id,verdict,reviewed_at\naa,yes,05/03/2026\nbb,no,01/03/2026\naa,yes,01/03/2026\n")
    assert read(path) == {"aa": "yes", "bb": "no"}
    path.write_text("id,verdict,reviewed_at\naa,yes,05/03/2026\naa,no,01/03/2026\n")
    with pytest.raises(EsoEdgeError, match="line 3: gives another verdict than line 2"):
        read(path)


def test_deleting_the_file_starts_afresh(path):
    give_on_the_page(path, "aa", "yes", hour=5)
    path.unlink()
    assert read(path) == {}

    give_on_the_page(path, "bb", "no", hour=6)
    assert read(path) == {"bb": "no"}


def test_a_word_that_is_no_verdict_is_named(path):
    path.write_text("id,verdict\naa,yes\nbb,owl\n")
    with pytest.raises(EsoEdgeError, match="line 3: the verdict is 'owl'"):
        read(path)


def test_the_latest_verdict_counts_even_after_sorting(path):
    path.write_text(
        "id,verdict,reviewed_at,chosen\n"
        "aa,no,2026-03-02T00:00:00Z,all\naa,yes,2026-03-01T00:00:00Z,sample\nbb,no,,\nbb,yes,,\n"
    )
    assert read(path) == {"aa": "no", "bb": "yes"}
    assert read_verdicts([path], []).by_id["aa"].chosen is Chosen.SAMPLE


@pytest.mark.parametrize(
    ("bout_id", "saved"),
    [
        ("1234567890123456", "1234567890123456"),
        ("1234567890123456", "1.23457E+15"),
        ("1234567890123456", "1,23457E+15"),
        ("1234567890123456", "1234567890123450"),
        ("1234567890123456", "1234567890123460"),
        ("0034567890123456", "34567890123456"),
        ("12345678901234e5", "1.23E+18"),
        ("123456789012e123", "1.23E+134"),
        ("00000000000001e5", "100000"),
        ("123e456789012345", "123e456789012345"),
    ],
)
def test_an_id_that_became_a_number_is_recovered(path, bout_id, saved):
    path.write_text(f"id;verdict\n{saved};yes\n")
    assert read(path, ["9234567890123456", bout_id, "9f3c0a7be1d24c55"]) == {bout_id: "yes"}


def test_a_number_that_fits_two_bouts_is_named_and_not_guessed(path):
    path.write_text("id,verdict\n1.23457E+15,yes\naa,no\n")
    verdicts = read_verdicts([path], ["1234567890123456", "1234571111111111"])
    assert list(verdicts.by_id) == ["aa"]
    assert "line 2 (1.23457E+15)" in verdicts.notices[0]


def test_a_named_file_must_exist(tmp_path):
    assert VerdictFiles([tmp_path]).read().by_id == {}
    with pytest.raises(EsoEdgeError, match="no such file"):
        VerdictFiles([tmp_path], tmp_path / "typo.csv").read()


def test_threads_and_processes_lose_nothing(path):
    path.write_text("id;verdict\naa;yes")
    rows = [VerdictRow(id=f"b{number}", verdict=Verdict.NO) for number in range(120)]
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as processes:
        processes.submit(int).result()
        writes = [processes.submit(VerdictFiles([]).append, path.parent, row) for row in rows[:60]]
        with ThreadPoolExecutor(3) as threads:
            writes += [threads.submit(append_verdict, path, row) for row in rows[60:]]
        for write in writes:
            write.result()
    assert len(read(path)) == 121
