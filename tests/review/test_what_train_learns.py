"""`train` takes another species and missed calls as it takes any verdict."""

import pytest
import soundfile

from eso_edge.errors import EsoEdgeError
from eso_edge.store.records import StoredModel
from eso_edge_train.options import ReviewOptions
from eso_edge_train.retraining.reviewed_audio import open_reviewed_audio
from eso_edge_train.retraining.reviewed_bouts import read_reviewed_bouts
from tests.review.test_review_page import Page, noise_with_tone
from tests.store.folders import span, write_folder


def parts_for(label, data):
    reviewed = read_reviewed_bouts([data], ReviewOptions(labels=[label], verdicts=None, archives=[]))
    audio = open_reviewed_audio(reviewed, label, [], [])
    assert not audio.failures
    return {(part.recording.audio, part.reviewed_seconds, not part.is_rejected) for part in audio.parts}


def part_of(bout, has_call):
    return bout.path, range(int(bout.start_s), int(bout.end_s)), has_call


def say(page, bout, verdict, other_species=""):
    body = {"id": bout.id, "verdict": verdict, "other_species": other_species}
    assert page.client.post("/api/verdicts", json=body).status_code == 200


def test_another_species_is_a_call_of_that_one_and_none_of_the_label(data):
    page = Page(data)
    _first, owl, withdrawn, _fourth = page.next(way="all")
    say(page, owl, "no", "Tawny  owl")
    say(page, withdrawn, "no", "tawny owl")
    say(page, withdrawn, "withdrawn")
    assert parts_for("Tawny Owl", data) == {part_of(owl, has_call=True)}
    assert parts_for("whistler", data) == {part_of(owl, has_call=False)}
    with pytest.raises(EsoEdgeError, match="has no bouts labelled 'frog'"):
        parts_for("frog", data)


def test_an_imported_folder_teaches_as_a_replayed_one_does(cli, data, tmp_path):
    table = tmp_path / "BirdNET.csv"
    rows = [f"north/0.wav,{start_s},{start_s + 3},Tawny Owl,0.7" for start_s in (0, 3, 12)]
    table.write_text("\n".join(["file,start,end,label,score", *rows]))
    imported = tmp_path / "imported"
    assert cli("import", table, "--recordings", tmp_path / "archive", "--data-dir", imported).status == 0
    page = Page(imported)
    owl, frog = page.next(way="all")
    missed = next(each for each in page.next(way="missed") if each.path != owl.path)
    say(page, owl, "yes")
    say(page, frog, "no", "frog")
    say(page, missed, "yes")
    calls = {part_of(owl, has_call=True), part_of(missed, has_call=True)}
    assert parts_for("Tawny Owl", imported) == {*calls, part_of(frog, has_call=False)}
    assert parts_for("frog", imported) == {part_of(frog, has_call=True)}


@pytest.mark.parametrize("source", ["archive", "card"])
def test_stretches_outside_the_bouts_are_calls_or_background(data, tmp_path, source):
    if source == "card":
        data = write_folder(
            tmp_path / "card", span("s", duration_s=600), models=[StoredModel("m", "whistler", "null")]
        )
        path = data / "background" / "000000" / "000000001_20260301_120100Z_ridge.flac"
        path.parent.mkdir(parents=True)
        soundfile.write(path, noise_with_tone(60, 8000, 1000, from_s=1), 8000)
    page = Page(data)
    found, owl, unsure, _unjudged = page.next(way="missed")
    assert page.client.get(f"/excerpts/{found.id}.png").status_code == 200
    say(page, found, "yes")
    say(page, owl, "no", "owl")
    say(page, unsure, "unsure")
    assert parts_for("whistler", data) == {part_of(found, has_call=True), part_of(owl, has_call=False)}
    assert parts_for("owl", data) == {part_of(owl, has_call=True)}
