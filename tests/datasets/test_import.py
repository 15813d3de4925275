"""`eso-edge import`: other detectors' tables become a data folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from eso_edge.store.imported import ImportedDetector, imported_detector
from eso_edge.store.study import Study
from eso_edge_survey import survey

RATE_HZ = 8000
DAY_1 = "20250501_060000.wav"
DAY_2 = "20250502_060000.wav"
FILES = [f"{site}/{day}" for site in ("north", "south") for day in (DAY_1, DAY_2)]
OWL = ("Strix aluco", "Tawny Owl")
WREN = ("Troglodytes troglodytes", "Eurasian Wren")
ROWS = [
    (FILES[0], 0, OWL, 0.3),
    (FILES[0], 3, OWL, 0.9),
    (FILES[0], 3, WREN, 0.2),
    (FILES[0], 12, OWL, 0.5),
    (FILES[2], 6, WREN, 0.7),
]
BOUTS = {
    (FILES[0], "Tawny Owl", 0, 6, 0.9),
    (FILES[0], "Eurasian Wren", 3, 6, 0.2),
    (FILES[0], "Tawny Owl", 12, 15, 0.5),
    (FILES[2], "Eurasian Wren", 6, 9, 0.7),
}
CSV_HEADER = "Start (s),End (s),Scientific name,Common name,Confidence,File"
RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    "Common Name\tSpecies Code\tConfidence\tBegin Path\tFile Offset (s)"
)


def write(path, *lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("\n".join(lines) + "\n", encoding="utf-8")


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    """Four of 20 s. The last is dead from 10 s on."""
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(FILES):
        samples = np.random.default_rng(number).normal(0, 0.01, 20 * RATE_HZ)
        samples[10 * RATE_HZ :] *= name != FILES[-1]
        Path("audio", name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(Path("audio", name), samples, RATE_HZ)


def csv_lines(rows, prefix="D:\\survey\\"):
    return [
        f"{start_s}.0,{start_s + 3}.0,{latin},{common},{score},{prefix}{file}"
        for file, start_s, (latin, common), score in rows
    ]


def raven_lines(rows, runs_on):
    lines = []
    for number, (file, start_s, (_latin, common), score) in enumerate(rows, 1):
        begin_s = start_s + 20 * FILES.index(file) * runs_on
        cells = [number, "Spectrogram 1", 1, begin_s, begin_s + 3, 0, 4000, common, "code", score]
        lines.append("\t".join(map(str, [*cells, f"/mnt/survey/{file}", start_s])))
    return lines


def combined_csv(rows=ROWS):
    write("tables/BirdNET_CombinedTable.csv", CSV_HEADER, *csv_lines(rows))


def combined_raven():
    write("tables/BirdNET_SelectionTable.txt", RAVEN_HEADER, *raven_lines(ROWS, runs_on=True))
    write("tables/BirdNET_SelectionTable.list.txt", *FILES)
    write("tables/BirdNET_analysis_params.csv", "Segment length,Sample rate", "3.0,48000")


def raven_for_each_file():
    for name in FILES:
        rows = [row for row in ROWS if row[0] == name] or [(name, 0, ("", "nocall"), 1.0)]
        write(f"tables/{name[:-4]}.BirdNET.selection.table.txt", RAVEN_HEADER, *raven_lines(rows, False))


def csv_for_each_file_without_its_name():
    for name in FILES:
        lines = [line.rpartition(",")[0] for line in csv_lines(row for row in ROWS if row[0] == name)]
        write(f"tables/{name[:-4]}.BirdNET.results.csv", CSV_HEADER.removesuffix(",File"), *lines)


def kaleidoscope():
    header = "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence,lat,lon"
    lines = [
        f"/mnt/survey,{file.replace('/', ',')},{start_s},3.0,{latin},{common},{score},-1,-1"
        for file, start_s, (latin, common), score in ROWS
    ]
    write("tables/results.csv", header, *lines)


def newer_kaleidoscope():
    lines = [
        f"C:\\survey,{file.replace('/', ',')},{start_s},3.0,{common},{score}"
        for file, start_s, (_latin, common), score in ROWS
    ]
    write(
        "tables/BirdNET_Kaleidoscope.csv", "INDIR,FOLDER,IN FILE,OFFSET,DURATION,TOP1MATCH,TOP1DIST", *lines
    )


def saved_by_a_spreadsheet():
    lines = [line.replace(",", ";").replace("0.", "0,").replace(".0", ",0") for line in csv_lines(ROWS)]
    lines = [line.replace("0,wav", "0.wav") for line in reversed(lines)]
    write("tables/mine.csv", "\ufeffOwls 2025", "", CSV_HEADER.upper().replace(",", ";"), *lines, ";;;;;")


def all_kinds_at_once():
    combined_csv()
    combined_raven()
    raven_for_each_file()


def run_import(cli, *options):
    return cli("import", "tables", "--recordings", "audio", "--data-dir", "data", *options)


def bouts():
    return {
        (f"{bout.place.site}/{bout.file}", bout.label, bout.start_s, bout.end_s, bout.score)
        for bout in Study([Path("data")]).bouts()
    }


def listened_s(label):
    effort = Study([Path("data")]).effort()
    return sum(span.duration_s for span in effort if span.label == label and span.is_listening)


@pytest.mark.parametrize(
    "write_tables",
    [
        combined_csv,
        combined_raven,
        raven_for_each_file,
        csv_for_each_file_without_its_name,
        kaleidoscope,
        newer_kaleidoscope,
        saved_by_a_spreadsheet,
        all_kinds_at_once,
    ],
)
def test_each_kind_of_table_gives_the_same_bouts_and_effort(cli, write_tables):
    write_tables()
    outcome = run_import(cli)
    assert outcome.status == 0, outcome.err
    assert bouts() == BOUTS
    assert listened_s("Tawny Owl") == listened_s("Eurasian Wren") == 70
    study = Study([Path("data")])
    assert study.labels() == ["Eurasian Wren", "Tawny Owl"]
    assert [imported_detector(model) for model in study.models()] == [ImportedDetector("BirdNET")]
    assert max((bout.windows, bout.peak_s) for bout in study.bouts()) == (2, 4.5)


@pytest.mark.parametrize("write_tables", [raven_for_each_file, csv_for_each_file_without_its_name])
def test_a_recording_that_the_detector_did_not_reach_is_no_effort(cli, write_tables):
    write_tables()
    next(Path("tables", "north").glob(f"{DAY_2[:-4]}*")).unlink()
    outcome = run_import(cli)
    assert outcome.status == 0
    assert "passed over 1 recording without a table" in outcome.err
    assert (bouts(), listened_s("Tawny Owl")) == (BOUTS, 50)

    write_tables()
    run_import(cli)
    shutil.rmtree("tables/north")
    assert run_import(cli).status == 0
    assert (bouts(), listened_s("Tawny Owl")) == (BOUTS, 70)


@pytest.mark.parametrize("north_is_combined", [False, True])
def test_a_recording_without_a_table_is_silent_unless_the_others_show_otherwise(cli, north_is_combined):
    raven_for_each_file()
    next(Path("tables", "north").glob(f"{DAY_2[:-4]}*")).unlink()
    if north_is_combined:
        shutil.rmtree("tables/north")
        combined_csv()
    else:
        next(Path("tables", "south").glob(f"{DAY_2[:-4]}*")).unlink()
    assert run_import(cli).status == 0
    assert (bouts(), listened_s("Tawny Owl")) == (BOUTS, 70)


@pytest.mark.parametrize("name", ["Gru\u0308ner Kauz", "Grüner\xa0Kauz", '"Grüner\nKauz"', "Grüner Kauz\x1a"])
def test_a_label_is_kept_as_one_would_type_it(cli, name):
    combined_csv([(FILES[0], 0, ("Strix", name), 0.5)])
    assert run_import(cli).status == 0
    assert bouts() == {(FILES[0], "Grüner Kauz", 0, 3, 0.5)}


def test_any_table_needs_the_name_of_its_detector(cli):
    write(
        "tables/out.tsv",
        "path\tfrom\tto\tbird\tp",
        f"{FILES[1]}\t0:02\t0:09\towl\t80%",
        f"{FILES[1]}\t3\t4\tOwl\t0.1",
    )
    assert "name it with --label-column" in run_import(cli).err
    assert "with --score-column" in run_import(cli, "--label-column", "bird").err
    columns = ["--label-column", "bird", "--score-column", "p"]
    assert run_import(cli, *columns).status == 2
    assert not Path("data").exists()
    assert run_import(cli, *columns, "--detector", "Perch 2").status == 0
    assert bouts() == {(FILES[1], "owl", 2, 9, 0.8)}


def test_kaleidoscopes_own_distance_is_not_taken_for_a_score(cli):
    header = "FOLDER,IN FILE,OFFSET,DURATION,Fmean,TOP1MATCH*,TOP1DIST"
    write("tables/cluster.csv", header, f"north,{DAY_1},1,2,900,owl,0.05")
    assert "found no column score" in run_import(cli, "--detector", "Kaleidoscope").err


def test_a_second_run_counts_nothing_twice_and_keeps_the_verdicts(cli):
    combined_csv()
    run_import(cli)
    ids = {bout.score: bout.id for bout in Study([Path("data")]).bouts()}
    write("data/verdicts.csv", "id,verdict", f"{ids[0.9]},no")
    assert run_import(cli).status == 0
    assert {bout.score: bout.id for bout in Study([Path("data")]).bouts()} == ids

    assert run_import(cli, "--min-score", 0.8).status == 0
    assert bouts() == {(FILES[0], "Tawny Owl", 3, 6, 0.9)}
    assert listened_s("Tawny Owl") == listened_s("Eurasian Wren") == 70
    assert len(cli("detections", "data", "--verdict", "no").out.splitlines()) == 2


def test_one_sites_tables_after_anothers_lose_no_bout_and_give_every_label_effort(cli):
    combined_csv(ROWS[:2] + ROWS[3:4])
    assert "no table is about any recording in audio" in run_import(cli).err
    combined_csv(ROWS[4:])
    assert run_import(cli).status == 0
    assert bouts() == {bout for bout in BOUTS if bout[-1] != 0.2}
    assert listened_s("Tawny Owl") == listened_s("Eurasian Wren") == 70


@pytest.mark.parametrize(("options", "wren_s"), [([], 70), (["--species", "Tawny Owl"], 30)])
def test_sites_that_are_imported_apart_share_their_labels(cli, options, wren_s):
    for site, rows, more in (("north", ROWS[:2], options), ("south", ROWS[4:], [])):
        combined_csv(rows)
        words = ["tables", "--recordings", f"audio/{site}", "--archive", "audio", "--data-dir", "data", *more]
        assert cli("import", *words).status == 0
    assert len(bouts()) == 2
    assert (listened_s("Tawny Owl"), listened_s("Eurasian Wren")) == (40 if options else 70, wren_s)


def test_species_are_chosen_by_any_of_their_names(cli):
    combined_csv()
    write("list.txt", "Strix aluco_Waldkauz", "", "Bubo bubo_Eagle Owl")
    outcome = run_import(cli, "--species-list", "list.txt")
    assert "never found: Bubo bubo_Eagle Owl" in outcome.err
    assert Study([Path("data")]).labels() == ["Eagle Owl", "Tawny Owl"]
    assert listened_s("Eagle Owl") == 70
    assert run_import(cli, "--species", "eurasian wren").status == 0
    assert bouts() == BOUTS
    assert "no row has the species Tawny Owel" in run_import(cli, "--species", "Tawny Owel").err


def test_rows_that_cannot_be_placed_are_named_and_dead_audio_has_no_bouts(cli):
    combined_csv([*ROWS, (f"west/{DAY_1}", 0, OWL, 0.9), (FILES[1], 21, OWL, 0.9), (FILES[3], 12, OWL, 0.9)])
    outcome = run_import(cli)
    assert outcome.status == 1
    assert f"line 7: D:\\survey\\west/{DAY_1} is not among the recordings (1 row)" in outcome.err
    assert "line 8: " in outcome.err
    assert "ends at 20 s, before 21 s" in outcome.err
    assert "left out 1 row in dead audio" in outcome.err
    assert bouts() == BOUTS


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"0,3,a,Owl,0.5,{DAY_1}", "could be any of"),
        (f"0,3,a,Owl,7.5,{FILES[0]}", "line 7: the score is '7.5'"),
        (f"3,0,a,Owl,0.5,{FILES[0]}", "line 7: a detection cannot run"),
        (f"0,3,a,,0.5,{FILES[0]}", "line 7: common name is empty"),
        ("0,3,a,Owl,0.5,", "line 7: names no recording"),
    ],
)
def test_a_doubtful_row_stops_it_before_it_writes(cli, line, cause):
    write("tables/BirdNET.csv", CSV_HEADER, *csv_lines(ROWS), line)
    outcome = run_import(cli)
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert cause in outcome.err
    assert not Path("data").exists()


def test_a_recording_that_cannot_be_read_is_named_and_is_no_effort(cli):
    combined_csv()
    Path("audio", FILES[1]).write_bytes(b"not audio")
    outcome = run_import(cli)
    assert outcome.status == 1
    assert DAY_2 in outcome.err
    assert (bouts(), listened_s("Tawny Owl")) == (BOUTS, 50)


def test_tables_may_lie_beside_the_recordings_and_survey_reads_the_folder(cli):
    raven_for_each_file()
    shutil.copytree("tables", "audio", dirs_exist_ok=True)
    assert (
        cli("import", "audio", "--recordings", "audio", "--data-dir", "data", "--timezone", "UTC").status == 0
    )
    histories = survey("data").history
    assert [list(row.values()) for row in histories["Tawny Owl"]] == [["north", 1, 0], ["south", 0, 0]]
    assert [list(row.values()) for row in histories["Eurasian Wren"]] == [["north", 1, 0], ["south", 1, 0]]
