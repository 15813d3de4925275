import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge.core.bouts import Bout
from eso_edge.errors import EsoEdgeError
from eso_edge.files.cells import split_rows
from eso_edge.formats import SUFFIXES, write_detections
from eso_edge.formats.rows import Detection, Source
from eso_edge_datasets.annotations import read_annotations
from eso_edge_datasets.annotations.labels import verdict_of_labels

RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)"


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="a.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return [(b.start_s, b.end_s, *b.labels) for b in read_annotations(tmp_path / name, **options)]

    return read_text


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("raven/empty.selections.txt", 0, None),
        ("raven/empty_powdermill.selections.txt", 0, None),
        ("raven/MSD-0003.selections.txt", 10, (1.898, 4.111, "WOTH")),
        ("raven/annotation_column.selections.txt", 1, (1.898, 4.111, "CSWA")),
        ("raven/species_column.selections.txt", 6, (154.388, 154.912, "EATO")),
        ("raven/waveform_and_spectrogram_views.selections.txt", 2, (12.199, 13.308)),
        ("raven/zero_length_selection.selections.txt", 7, (17.104, 17.104)),
        ("audacity/spinetail_frequency_rows.txt", 18, (0.101, 0.368, "SP")),
        ("audacity/cold_forest_frequency_rows.txt", 160, (0.595, 1.053, "1")),
        ("svl/boxes_prediction.svl", 13, (154, 176, "predicted")),
    ],
)
def test_real_files_give_each_box_once(shared, name, count, first):
    boxes = read_annotations(shared / "formats" / "annotations" / name)
    seen = [(round(box.start_s, 3), round(box.end_s, 3), *box.labels) for box in boxes]
    assert (len(seen), next(iter(seen), None)) == (count, first)
    assert all(box.band_hz for box in boxes)


@pytest.mark.parametrize("format_name", SUFFIXES)
@pytest.mark.parametrize("label", ["owl", "=São Tomé, <scops>"])
def test_what_replay_writes_is_read_back(tmp_path, format_name, label):
    spans = [(0, 6), (1234.5, 1240)]
    detections = [Detection(Bout(*span, 3, 1, 0.9), label, "eso-1", (400, 900)) for span in spans]
    path = tmp_path / f"a{SUFFIXES[format_name]}"
    with path.open("w", encoding="utf-8", newline="") as file:
        write_detections(file, format_name, [(Source("a.wav", 3600, 48_000), detections)])
    assert [(box.start_s, box.end_s, box.labels) for box in read_annotations(path)] == [
        (*span, (label,)) for span in spans
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffStart (s);End (s);Species\r\n1,5;1203,25;owl\r\n;;\r\n",
        "Night survey\n\nonset_s,offset_s,label\ns,s,\n1.5,1203.25,owl\n",
        'start,end,label\n1.5 s,"1203,25",owl\n',
        'start,end,label,notes\n1.5,1203.25,owl,"far,\nfaint"\n',
        'start\tend\tnotes\tlabel\n1.5\t1203.25\t"far\nfaint"\t"owl"\n',
        'start,end,notes,label\n1.5,1203.25,"far,owl\n',
        "start,end,label,Lieu-dit,température\n1.5,1203.25,owl,Forêt,12 °C\n".encode("cp1252"),
        "INDIR,FOLDER,IN FILE*,OFFSET,DURATION,TOP1MATCH*,MANUAL ID\nD:,,a.wav,1.5,1201.75,frog,owl\n",
        "label,onset_s,offset_s,notated_path,annot_path,sequence,annotation\nowl,1.5,1203.25,a.wav,a.txt,0,0\n",
        "start,end,label\n0:01.5,0:20:03.25,owl\n",
        "start,duration,label\n1.5,1201.75,owl\n",
        "start_time,start_s,end_s,label\n2024-05-01T04:00:01Z,1.5,1203.25,owl\n",
        "from,to,Species,Notes\n1.5,1203.25,owl,far away\n",
        f"{RAVEN}\tAnnotation\tSpecies\n1\tWaveform 1\t1.5\t1203.25\t\towl\n",
        "1,500000\t1203,250000\towl\r\n\\\t400,0\t900,0\r\n",
        "1.5,1203.25,owl\n",
        "Night survey\t\t\n\n1.5\t1203.25\towl\n",
        'start\tend\tnotes\tlabel\n1.5\t1203.25\t"far\tfaint"\towl\n',
        "1.5  1203.25 owl\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_box(read, text):
    assert read(text) == [(1.5, 1203.25, "owl")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end\n5,3\n", "line 2: a box cannot run from 5 s to 3 s"),
        ("start,end\n1,n/a\n", "line 2: end_s is 'n/a'"),
        ('start,end\n950,"1,200"\n', "line 2: 1,200 could be a decimal or thousands"),
        ("start;end\n9,5;1.200\n", "line 2: 1.200 could be a decimal or thousands"),
        ("n/a\t3.25\towl\n", "line 1: start_s is 'n/a'"),
        ("1\t2\t7\n\t3\t7\n", "line 2: start_s is ''"),
        ("start (ms)\tend (ms)\n1500\t3000\n", "no column start_s"),
        ("1,5,3,25,owl\n", "line 1: commas mark both"),
        ("start (ms),end (ms)\n1500,3000\n", "no column start_s"),
        ("start,label\n1,owl\n", "no column end_s or duration_s"),
        ('start,end\n1,"1,203.25"\n', "line 2: end_s is '1,203.25'"),
        ("start,end\n1,2\nTotal,2\n", "line 3: start_s is 'Total'"),
        ('start,end,notes\n1,2,"\n3,4,\n5,6,"\n', "line 2: a quote that opens here"),
        ("start,end,Kind\n1,2,hoot\n", "Kind; choose with --label-column"),
        ("IN FILE,OFFSET,DURATION,TOP1MATCH,MANUAL ID\na.wav,1,2,owl,\n", "TOP1MATCH; choose with"),
        (f"{RAVEN}\tFile Offset (s)\n1\tS\t61\t62\t1\n", "line 2: lies in a later recording"),
        ("start,end,Taxon,Kind\n1,2,owl,hoot\n", "Taxon, Kind; choose with --label-column"),
        (f"{RAVEN}\tBegin File\n1\tS\t1\t2\ta.wav\n2\tS\t61\t62\tb.wav\n", "File Offset"),
        ("start,end\n1,2\n".encode("utf-16"), "not UTF-8"),
        ("", "needs a header"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(read, text, message):
    with pytest.raises(EsoEdgeError, match=f"a.csv.*{message}"):
        read(text)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["", "far", '"', '"pip', 'pip"', '"pip" call', "total", "Total:"]), min_size=1)
)
def test_no_note_costs_a_raven_table_a_row(tmp_path_factory, notes):
    rows = [f"{n}\tS\t{n}\t{n + 1}\t{note}\t{note}\towl\r\n" for n, note in enumerate(notes)]
    path = tmp_path_factory.mktemp("raven") / "a.txt"
    path.write_bytes(f"{RAVEN}\tNotes\tComment\tAnnotation\r\n{''.join(rows)}".encode())
    boxes = read_annotations(path)
    assert [(box.start_s, box.labels) for box in boxes] == [(n, ("owl",)) for n in range(len(notes))]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.text('a"é \n', max_size=6), min_size=3, max_size=3)), st.sampled_from(",;\t"))
def test_what_a_spreadsheet_quotes_is_split_back(rows, separator):
    written = io.StringIO(newline="")
    csv.writer(written, delimiter=separator).writerows([["a", "b", "c"], *rows])
    written.seek(0)
    read_back = [cells for _, cells in split_rows(written, separator, 1)]
    assert read_back[1:] == [[cell.strip() for cell in row] for row in rows]


def test_birdnet_labels_match_by_either_name(tmp_path):
    (tmp_path / "a.txt").write_text("3.0\t6.0\tStrix aluco_Tawny Owl\t0.72\n")
    (box,) = read_annotations(tmp_path / "a.txt")
    assert verdict_of_labels(box.labels, "tawny owl") == "yes"
    assert verdict_of_labels(box.labels, "Strix aluco") == "yes"
    assert box.confidence == 0.72


@pytest.mark.parametrize(
    ("text", "band_hz"),
    [
        (
            '"","sound.files","selec","start","end","bottom.freq","top.freq"\n"1","a",1,1,3,0.5,2.125\n',
            (500, 2125),
        ),
        ("start;end;low_hz;high_hz\n1,5;3;450,125;900\n", (450.125, 900)),
        ('start,end,low_hz,high_hz\n1.5,3,"1,200","3,400"\n', None),
    ],
)
def test_a_band_is_in_hertz_or_absent(tmp_path, text, band_hz):
    (tmp_path / "a.csv").write_text(text)
    assert [box.band_hz for box in read_annotations(tmp_path / "a.csv")] == [band_hz]


def test_labels_under_an_unknown_heading_do_not_matter_if_any_label_counts(read):
    assert read("start,end,Site\n1,2,ridge\n", needs_labels=False) == [(1, 2)]


def test_a_chosen_column_outranks_the_usual_ones(read):
    assert read("start,end,Species,Call type\n1,2,owl,song\n", label_column="call type") == [(1, 2, "song")]


def test_an_empty_label_track_has_no_calls(read):
    assert read("", "a.txt") == []


def test_svl_takes_the_rating_off_a_label_and_reads_past_an_empty_label(read):
    points = "".join(
        f'<point frame="100" duration="50" label="{label}"/>' for label in ("", "owl,10", "owl,5", " Owl ")
    )
    layer = f'<sv><data><model sampleRate="100" dataset="0"/><dataset id="0">{points}</dataset></data></sv>'
    assert read(layer, "a.svl") == [(1, 1.5), (1, 1.5, "owl"), (1, 1.5, "owl"), (1, 1.5, "Owl")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.svl", "<sv><data>"),
        ("a.svl", "<html/>"),
        ("a.svl", '<sv><model sampleRate="0"/><dataset/></sv>'),
        ("a.svl", '<sv><model sampleRate="9"/><dataset><point frame="nan"/></dataset></sv>'),
        ("a.jsonl", "[1]"),
        ("a.jsonl", '{"start_s": 1,'),
    ],
)
def test_a_broken_file_is_named(read, name, text):
    with pytest.raises(EsoEdgeError, match=name):
        read(text, name)


@pytest.mark.parametrize("typed", [" HÉRON  bleu", "he\u0301ron\xa0bleu", "héron bleu.", "héron bleu\u200b"])
def test_a_label_matches_however_it_was_typed(typed):
    assert verdict_of_labels((typed,), "Héron bleu") == "yes"
    assert verdict_of_labels((f"no-{typed}",), "Héron bleu") is None
