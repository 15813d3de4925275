import cProfile

import numpy as np
import pytest
import soundfile

from eso_edge.core.bouts import Bout
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.formats import write_detections
from eso_edge.formats.rows import Detection, Source
from eso_edge_datasets.calls import find_calls
from eso_edge_datasets.loading import load_test_set, load_training_set
from eso_edge_datasets.options import DatasetOptions
from tests.optional import needs_symlinks

DEFAULTS = DatasetOptions()
SEQUENCE = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tAnnotation"


def label(start_s):
    return f"{start_s}\t{start_s + 1}\towl\n"


def make(folder, recordings, texts=None):
    """Write silent recordings of 10 s, and these files."""
    for name in [*recordings, *(texts or {})]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in recordings:
        soundfile.write(folder / name, np.zeros(40_000), 4000)
    for name, text in (texts or {}).items():
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def names(recordings):
    return [recording.name for recording in recordings]


@pytest.fixture
def load(tmp_path):
    """Make recordings and these text files. Give where each recording's boxes start, and notices."""

    def make_and_load(recordings, texts, **options):
        dataset = load_test_set(make(tmp_path, recordings, texts), ["owl"], DatasetOptions(**options))
        starts = {one.name: [box.start_s for box in one.boxes] for one in dataset.recordings}
        return starts, "\n".join(dataset.notices)

    return make_and_load


@pytest.mark.parametrize(
    "name", ["a.1.txt", "A.1.TXT", "a.1.wav.txt", "a.1.Table.1.selections.txt", "a.1_labels.txt", "x/a.1.txt"]
)
def test_annotations_find_their_recording_and_not_its_neighbours(load, name):
    starts, notices = load(
        ["a.wav", "a.1.WAV", "a.10.wav"], {name: label(1), "._a.txt": "?", "a.2.txt": label(9)}
    )
    assert starts == {"a.1.WAV": [1]}
    assert "without annotations, left out" in notices
    assert "a.10.wav, a.wav" in notices


def test_unannotated_recordings_can_count_as_empty(load):
    starts, notices = load(["a.wav", "b.wav"], {"a.txt": label(1)}, keep_unannotated=True)
    assert starts == {"a.wav": [1], "b.wav": []}
    assert "taken to hold no calls: b.wav" in notices


@pytest.mark.parametrize("top", ["audio", "labels"])
def test_recorders_that_use_the_same_names_keep_their_own_annotations(load, top):
    texts = {f"{top}/north/x.txt": label(1), f"{top}/south/x.txt": label(2)}
    starts, _ = load(["audio/north/x.wav", "audio/south/x.wav"], texts)
    assert starts == {"audio/north/x.wav": [1], "audio/south/x.wav": [2]}


def test_one_table_covers_many_recordings(load):
    table = "file,start,end\nD:\\cards\\north\\x.WAV,1,2\nsouth/x,3,4\nnorth/x.wav,5,6\ngone.wav,1,2\n"
    starts, notices = load(["north/x.wav", "south/x.wav"], {"all.csv": table, "README.txt": "Our survey"})
    assert starts == {"north/x.wav": [1, 5], "south/x.wav": [3]}
    assert "not here: gone.wav" in notices
    assert "README.txt" in notices


def test_a_name_that_fits_two_recordings_is_refused(load):
    with pytest.raises(EsoEdgeError, match=r"x\.wav could be any of"):
        load(["north/x.wav", "south/x.wav"], {"all.csv": "file,start,end\nx.wav,1,2\n"})


def test_a_raven_table_of_files_end_to_end_gives_times_within_each(load, tmp_path):
    detection = Detection(Bout(7, 9, 1, 1, 1), "owl", "", (0, 900))
    with (tmp_path / "all.txt").open("w") as file:
        write_detections(
            file, "raven", [(Source(name, 60.5, 8000), [detection]) for name in ("a.wav", "b.wav")]
        )
    starts, notices = load(["a.wav", "b.wav"], {})
    assert starts == {"a.wav": [7], "b.wav": [7]}
    assert "a detector wrote these" in notices


def test_bouts_that_a_replay_left_behind_are_not_the_truth(load):
    table = "file,start_s,end_s,max_probability\na.wav,7,8,1\n"
    assert load(["a.wav"], {"a.txt": label(1), "a.bouts.labels.txt": label(5), "out.csv": table})[0] == {
        "a.wav": [1]
    }


def test_two_sets_of_annotations_need_a_choice(load):
    texts = {"a.ann.txt": label(1), "a.bob.txt": label(2)}
    with pytest.raises(EsoEdgeError, match=r"a\.ann\.txt, a\.bob\.txt; choose with --annotations"):
        load(["a.wav"], texts)
    assert load(["a.wav"], texts, annotation_pattern="*.bob.txt")[0] == {"a.wav": [2]}


ESO_AUDIO = ["Audio/site 1.5.wav", "Audio/é.WAV", "Audio/train.wav"]
ESO_LABELS = {
    "Annotations/site 1.5.txt": label(1),
    "Annotations/é.txt": label(2),
    "Annotations/train.txt": "?",
}


@pytest.mark.parametrize(
    "text",
    [
        "site 1.5\né",
        "sep=;\nfile;remarks\nsite 1.5;windy\né;\n",
        "\ufeffsite 1.5 \r\n\r\né\r\n",
        "site 1.5\re\u0301\r",
        'filename\n"site 1.5",\né;\n',
        "# held out\nSITE 1.5.wav\nC:\\data\\Audio\\é.wav\nsite 1.5\n",
    ],
)
def test_a_file_list_as_people_save_it_gives_the_same_recordings(load, text):
    starts, _ = load(ESO_AUDIO, ESO_LABELS | {"DataFiles/test.txt": text})
    assert starts == {"site 1.5.wav": [1], "é.WAV": [2]}


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ({"DataFiles/test.txt": "é\nsite 2\n"}, "no recording called 'site 2'"),
        ({"DataFiles/test.txt": "é,train\n"}, "one name a line"),
        ({"DataFiles/test.txt": "\n"}, "lists no recordings"),
        ({"DataFiles/train.txt": "é"}, "no test.txt; --split can name train"),
    ],
)
def test_a_faulty_file_list_is_refused(load, lists, message):
    with pytest.raises(EsoEdgeError, match=message):
        load(ESO_AUDIO, ESO_LABELS | lists)


def table(*files):
    """One call a file name, the first at 1 s, the second at 2 s and so on."""
    return "file,start,end,label\n" + "".join(f"{name},{n},9,owl\n" for n, name in enumerate(files, 1))


@pytest.mark.parametrize(
    ("here", "texts"),
    [
        ("north/x.wav", {"all.csv": table("north/x.wav", "south/x.wav")}),
        ("north/x.wav", {"all.csv": table(r"D:\cards\north\x.WAV", r"D:\cards\south\x.WAV")}),
        ("north/Data/x.wav", {"all.csv": table("north/Data/x.wav", "south/Data/x.wav")}),
        ("north/May/x.wav", {"all.csv": table("north/May/x.wav", "south/May/x.wav")}),
        ("north/x.wav", {"north/all.csv": table(r"D:\north\x.wav", r"D:\south\x.wav")}),
        ("north/x.wav", {"n.csv": table(r"D:\north\x.wav"), "south.csv": table(r"D:\south\x.wav")}),
        ("north/x.wav", {"north/all.csv": table("x.wav"), "south/all.csv": table("x.wav")}),
        ("north/x.wav", {"north/x.txt": label(1), "south/x.txt": label(2)}),
        ("audio/north/x.wav", {"labels/north/x.txt": label(1), "labels/south/x.txt": label(2)}),
    ],
)
def test_the_calls_of_an_absent_site_do_not_move_to_one_that_is_here(load, here, texts):
    starts, notices = load([here], texts)
    assert starts == {here: [1]}
    assert "south" in notices


def test_one_site_can_be_read_with_the_table_of_all(tmp_path):
    folder = make(tmp_path / "north", ["x.wav", "y.wav"], {"all.csv": table("north/x", "south/x", "south/y")})
    (recording,) = load_test_set(folder, ["owl"], DEFAULTS).recordings
    assert (recording.name, len(recording.boxes)) == ("x.wav", 1)


def test_two_sites_in_a_table_cannot_share_one_recording(load):
    with pytest.raises(EsoEdgeError, match=r"both north/x\.wav and south/x\.wav could be"):
        load(["x.wav"], {"all.csv": table("north/x.wav", "south/x.wav")})


@pytest.mark.parametrize("name", ["may/x.csv", "labels/x.csv", "Raven annotation files/x.csv"])
def test_audio_that_moved_to_another_folder_is_still_found(load, name):
    assert load(["may/x.wav"], {name: table(r"E:\card\x.wav")}) == ({"may/x.wav": [1]}, "")


def test_folders_named_for_kinds_of_file_are_not_sites(load):
    starts, _ = load(
        ["wav_Files/north/x.wav", "wav_Files/south/x.wav"], {"annotation_Files/north/x.txt": label(1)}
    )
    assert starts == {"wav_Files/north/x.wav": [1]}


@pytest.mark.parametrize("texts", [{"all.csv": table(r"E:\south\x.wav")}, {"south/x.txt": label(1)}])
def test_a_name_alone_pairs_across_folders_only_if_the_user_says_so(load, texts):
    with pytest.raises(EsoEdgeError, match=r"may be .*north.x\.wav.*--match-by-name"):
        load(["north/x.wav"], texts)
    starts, notices = load(["north/x.wav"], texts, match_by_name=True)
    assert starts == {"north/x.wav": [1]}
    assert "by name alone" in notices


@pytest.mark.parametrize(
    "text", ["file,Start (ms),End (ms)\nb.wav,1000,2000\n", "Datei;Anfang;Ende;Art\nD:\\B.WAV;1,5;2,5;owl\n"]
)
@pytest.mark.parametrize("keep_unannotated", [False, True])
def test_a_shared_table_with_unknown_headings_stops_the_loading(load, text, keep_unannotated):
    with pytest.raises(EsoEdgeError, match=r"all\.csv, line 2: seems to annotate .*start_s"):
        load(["a.wav", "b.wav"], {"a.txt": label(1), "all.csv": text}, keep_unannotated=keep_unannotated)


@pytest.mark.parametrize(
    "text",
    ["file,lat,lon\nb.wav,51.2,4.4\n", "file,site,gain\nb.wav,north,3\n", "file,gain,height\na.wav,3,1.5\n"],
)
def test_a_table_of_other_facts_about_the_recordings_is_only_named(load, text):
    starts, notices = load(["a.wav", "b.wav"], {"a.txt": label(1), "facts.csv": text})
    assert starts == {"a.wav": [1]}
    assert "facts.csv" in notices


@pytest.mark.parametrize(
    ("recordings", "rows", "expected"),
    [
        (["north/x.wav", "south/x.wav"], ["North,x", "south,x"], {"north/x.wav": [0], "south/x.wav": [1]}),
        (["north/x.wav", "north/y.wav"], ["south,x", "north,y"], {"north/y.wav": [1]}),
        (["may/x.wav", "may/y.wav"], ["south,x", "north,y"], {"may/x.wav": [0], "may/y.wav": [1]}),
    ],
)
def test_a_column_of_sites_tells_recordings_of_one_name_apart(load, recordings, rows, expected):
    lines = [f"{row}.wav,{start_s},9,owl\n" for start_s, row in enumerate(rows)]
    assert load(recordings, {"all.csv": "Site,file,start,end,label\n" + "".join(lines)})[0] == expected


def test_rows_of_other_recordings_under_an_unknown_heading_stop_the_loading(load):
    own_rows = "clip,start,end,label\na.wav,1,2,owl\n"
    assert load(["a.wav", "b.wav"], {"a.csv": own_rows})[0] == {"a.wav": [1]}
    with pytest.raises(EsoEdgeError, match=r"a\.csv, line 3: the column 'clip' names another recording"):
        load(["a.wav", "b.wav"], {"a.csv": own_rows + "b.wav,3,4,owl\n"})


def test_pairing_takes_linear_work_where_many_folders_hold_one_name(tmp_path):
    def function_calls(folder_count):
        folder = tmp_path / str(folder_count)
        sites = [f"site{number}" for number in range(folder_count)]
        make(folder, [], {f"{site}/x.wav": b"" for site in sites})
        make(folder, [], {f"{site}/x.txt": label(1) for site in sites[::2]})
        rows = [f"D:/cards/{site}/x.wav,1,2,owl\n" for site in sites[1::2]]
        make(folder, [], {"all.csv": "file,start,end,label\n" + "".join(rows)})
        with cProfile.Profile() as profile:
            dataset = load_test_set(folder, ["owl"], DEFAULTS)
        assert [len(recording.boxes) for recording in dataset.recordings] == [1] * folder_count
        return sum(entry.callcount for entry in profile.getstats())

    assert function_calls(400) < 4.4 * function_calls(100)


def test_a_file_column_outranks_the_name_of_the_table(load):
    texts = {"a.Table.1.selections.txt": f"{SEQUENCE}\n1\t13\t14\tb.wav\t3\towl\n"}
    assert load(["a.wav", "b.wav"], texts)[0] == {"a.wav": [], "b.wav": [3]}


def test_a_table_named_for_a_training_recording_still_gives_its_test_rows(load):
    texts = {"Annotations/a.csv": table("a.wav", "b.wav"), "DataFiles/test.txt": "b"}
    assert load(["Audio/a.wav", "Audio/b.wav"], texts)[0] == {"b.wav": [2]}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("site2.csv", "file,start,end\nb.wav,1,2\nb.wav,,4\n", "site2.csv, line 3"),
        ("site2.csv", "file,start,ende\nb.wav,1,2\n", "site2.csv: found no column end_s"),
        ("site2.csv", table("b.wav").encode("utf-16"), "site2.csv: is not UTF-8.*Unicode Text"),
        ("site2.csv", table("forêt.wav").encode("cp1252"), "site2.csv: the name .* is not UTF-8"),
        ("site2.jsonl", '{"file": "b.wav", "start_s": 1, "end_s": 2}\n{"file', "site2.jsonl, line 2"),
        ("b.xlsx", "PK", "b.xlsx: spreadsheets are not read"),
        (
            "a.Table.1.selections.txt",
            "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\n1\t13\t14\tb.wav\n",
            "add the measurement File Offset",
        ),
    ],
)
def test_a_table_that_cannot_be_read_whole_stops_the_command(load, name, text, message):
    with pytest.raises(EsoEdgeError, match=message):
        load(["a.wav", "b.wav", "forêt.wav"], {"a.txt": label(1), name: text})


def test_a_spreadsheet_is_named_and_other_tables_are_no_obstacle(load):
    others = {
        "scores.csv": "file,start_s,probability\na.wav,0,0.5\n",
        "sites.csv": "site,start,end\nA,May,June\n",
    }
    starts, notices = load(["a.wav"], {"a.txt": label(1), "notes.xlsx": "PK"} | others)
    assert starts == {"a.wav": [1]}
    assert "save it as CSV UTF-8): notes.xlsx" in notices
    assert "scores.csv, sites.csv" in notices


@needs_symlinks
def test_annotations_in_a_linked_folder_are_found(tmp_path):
    make(tmp_path, ["set/a.wav"], {"elsewhere/a.txt": label(1)})
    (tmp_path / "set/labels").symlink_to(tmp_path / "elsewhere", target_is_directory=True)
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "set", target_is_directory=True)
    (recording,) = load_test_set(tmp_path / "set", ["owl"], DEFAULTS).recordings
    assert len(recording.boxes) == 1


@pytest.mark.parametrize(
    "text",
    [
        f"{SEQUENCE}\tEnd File\n1\t8\t13\ta.wav\t8\towl\tb.wav\n",
        f"{SEQUENCE}\n1\t8\t13\ta.wav\t8\towl\n2\t16\t17\tb.wav\t6\tfrog\n",
    ],
)
def test_a_call_across_two_recordings_is_one_call_in_two_parts(tmp_path, text):
    dataset = load_test_set(make(tmp_path, ["a.wav", "b.wav"], {"night.txt": text}), ["owl"], DEFAULTS)
    (first,), (second,) = find_calls(dataset, "owl", DEFAULTS).by_recording.values()
    assert (first.start_s, first.end_s, first.continued) == (8, 10, False)
    assert (second.start_s, second.end_s, second.continued) == (0, 3, True)
    assert first.call_id == second.call_id != ""


def test_tables_that_were_pasted_together_make_no_call_cross(load):
    rows = "1\t4\t7\ta.wav\t4\towl\n2\t8\t9\ta.wav\t8\towl\n1\t6\t7\tb.wav\t1\towl\n"
    assert load(["a.wav", "b.wav"], {"all.txt": f"{SEQUENCE}\n{rows}"})[0] == {"a.wav": [4, 8], "b.wav": [1]}


def test_a_call_across_three_recordings_is_refused(load):
    texts = {"night.txt": f"{SEQUENCE}\tEnd File\n1\t8\t23\ta.wav\t8\towl\tc.wav\n"}
    with pytest.raises(EsoEdgeError, match="more than two recordings"):
        load(["a.wav", "b.wav", "c.wav"], texts)


def test_the_packages_predictions_are_calls_only_on_request(tmp_path):
    points = '<point frame="1" label="owl"/><point frame="5" label="predicted"/>'
    layer = f'<sv><model sampleRate="1" dataset="0"/><dataset id="0">{points}</dataset></sv>'
    dataset = load_test_set(make(tmp_path, ["a.wav"], {"a.svl": layer}), ["owl"], DEFAULTS)
    assert find_calls(dataset, "owl", DEFAULTS).notices == ["labels left out: predicted (1)"]
    assert len(find_calls(dataset, "owl", DEFAULTS, predicted_is_call=True).by_recording["a.wav"]) == 2


def test_a_garbled_label_is_refused_only_if_it_could_be_the_wanted_one(tmp_path):
    make(tmp_path, ["a.wav"], {"a.txt": "1\t2\towl\n3\t4\théron\n".encode("cp1252")})
    dataset = load_test_set(tmp_path, ["owl"], DEFAULTS)
    assert len(find_calls(dataset, "owl", DEFAULTS).by_recording["a.wav"]) == 1
    with pytest.raises(EsoEdgeError, match=r"a\.txt: the label .* is not UTF-8"):
        find_calls(dataset, "héron", DatasetOptions(allow_no_calls=True))


@pytest.mark.parametrize(
    "pattern", ["{site}/{label}/x.wav", "{label}/{site}/x.wav", "train/{site}/{label}/x.wav"]
)
def test_a_folder_labels_the_whole_of_each_clip_and_is_no_site(tmp_path, pattern):
    sorted_into = [("north", "Owl"), ("north", "Rain"), ("south", "Wind")]
    clips = [pattern.format(site=site, label=name) for site, name in sorted_into]
    training = load_training_set([make(tmp_path, clips)], ["owl"], DEFAULTS)
    assert [(one.site, *one.boxes[0].labels) for one in training.train] == sorted_into
    (call,) = training.calls[clips[0]]
    assert (call.start_s, call.end_s, call.whole_clip) == (0, 10, True)
    assert training.calls[clips[1]] == training.calls[clips[2]] == []


def test_sorted_clips_outrank_bouts_that_a_replay_left_beside_them(load):
    starts, _ = load(["owl/a.wav", "rain/b.wav"], {"rain/b.bouts.labels.txt": label(5)})
    assert starts == {"owl/a.wav": [0], "rain/b.wav": [0]}


def test_folders_are_labels_only_if_one_has_the_label(load):
    recordings = ["north/a.wav", "south/b.wav"]
    with pytest.raises(EsoEdgeError, match="choose a folder with --label: north, south"):
        load(recordings, {})
    assert load(recordings, {}, allow_no_calls=True)[0] == {"north/a.wav": [], "south/b.wav": []}


def test_any_label_would_make_calls_of_negative_clips(load):
    with pytest.raises(UsageError, match="--any-label"):
        load(["owl/a.wav", "rain/b.wav"], {}, any_label=True)


@pytest.mark.parametrize(
    ("lists", "train", "validation"),
    [
        ({"train": "a\nd", "validation": "b", "test": "d"}, ["a.wav"], ["b.wav"]),
        ({"validation": "b\nd", "test": "d"}, ["a.wav", "c.wav"], ["b.wav"]),
        ({"TEST": "elsewhere/d.wav\ngone"}, ["a.wav", "b.wav", "c.wav"], []),
    ],
)
def test_training_never_reads_the_test_list(tmp_path, lists, train, validation):
    texts = {f"Annotations/{name}.txt": label(1) for name in "abc"} | {"Annotations/d.txt": b"\0unreadable"}
    texts |= {f"DataFiles/{name}.txt": text for name, text in lists.items()}
    make(tmp_path, [f"Audio/{name}.wav" for name in "abcd"], texts)
    training = load_training_set([tmp_path], ["owl"], DEFAULTS)
    assert (names(training.train), names(training.validation)) == (train, validation)
    with pytest.raises(UsageError, match="never trained on"):
        load_training_set([tmp_path], ["owl"], DatasetOptions(split="Test"))


@pytest.mark.parametrize("pattern", ["{}/x", "north/{}/x"])
def test_train_and_test_folders_go_each_to_its_own_command(tmp_path, pattern):
    stems = [pattern.format(split) for split in ("Test", "train", "val")]
    make(tmp_path, [f"{stem}.wav" for stem in stems], {f"{stem}.txt": label(1) for stem in stems})
    test, train, validation = ([f"{stem}.wav"] for stem in stems)
    assert names(load_test_set(tmp_path, ["owl"], DEFAULTS).recordings) == test
    assert len(load_test_set(tmp_path, ["owl"], DatasetOptions(split="all")).recordings) == 3
    (tmp_path / f"{stems[0]}.txt").write_bytes(b"\0unreadable")
    training = load_training_set([tmp_path], ["owl"], DEFAULTS)
    assert (names(training.train), names(training.validation)) == (train, validation)


def test_a_dataset_with_only_a_train_folder_is_not_evaluated_by_accident(load):
    with pytest.raises(EsoEdgeError, match="no test folder; --split can name train or all"):
        load(["train/a.wav"], {"train/a.txt": label(1)})


def test_a_dataset_with_lists_is_not_read_from_above(load):
    with pytest.raises(EsoEdgeError, match="lists of its own"):
        load(["owls/Audio/a.wav"], {"owls/Annotations/a.txt": label(1), "owls/DataFiles/test.txt": "a"})


def test_several_datasets_keep_their_names_apart_and_give_each_recording_once(tmp_path):
    stems = ["one/train/x", "one/test/x", "two/x"]
    make(tmp_path, [f"{stem}.wav" for stem in stems], {f"{stem}.txt": label(1) for stem in stems})
    folders = [tmp_path / name for name in ("one", "one/test", "two", "two")]
    training = load_training_set(folders, ["owl"], DEFAULTS)
    assert list(training.calls) == [(tmp_path / name).as_posix() for name in ("one/train/x.wav", "two/x.wav")]
    assert [one.site for one in training.train] == [(tmp_path / name).as_posix() for name in ("one", "two")]


@pytest.mark.parametrize(
    ("name", "species", "train_calls", "test_calls"),
    [("bobwhite", "Presence", 60, 30), ("powdermill", "BTNW", 55, 47)],
)
def test_real_datasets_give_their_calls(shared, name, species, train_calls, test_calls):
    training = load_training_set([shared / name], [species], DEFAULTS)
    testing = find_calls(load_test_set(shared / name, [species], DEFAULTS), species, DEFAULTS)
    assert sum(map(len, training.calls.values())) == train_calls
    assert sum(map(len, testing.by_recording.values())) == test_calls
