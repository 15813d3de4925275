"""Reviewed data folders as datasets, and the comparison with an earlier model."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from eso_edge import Detector, Detectors
from eso_edge.bundle.used_audio import USED_AUDIO_FILE, UsedRecording, read_used_audio, write_used_audio
from eso_edge.cli.main import main
from eso_edge.errors import EsoEdgeError
from eso_edge.store.study import Study
from eso_edge_datasets.counting import Counts
from eso_edge_datasets.loading import load_training_set
from eso_edge_datasets.options import DatasetOptions
from eso_edge_train.options import ReviewOptions, TrainingOptions
from eso_edge_train.preparation import make_plan, open_recordings
from eso_edge_train.retraining.comparison import ComparedAudio, Comparison, compare
from eso_edge_train.retraining.earlier import EarlierModel, open_earlier_model
from eso_edge_train.retraining.reviewed_audio import open_reviewed_audio
from eso_edge_train.retraining.sources import load_sources
from eso_edge_train.stretches import whole
from tests.conftest import TEST_DATA
from tests.optional import needs_torch
from tests.store.folders import bout, write_folder
from tests.train.datasets import (
    CALL_BAND_HZ,
    LABEL,
    RATE_HZ,
    annotated,
    audio_with,
    sweep,
    write_recording,
    write_recordings,
)

BRIEFLY = ["--steps", "100", "--generations", "1", "--mel-rows", "32"]
CALLS_S = np.arange(3.3, 60, 12)
MIMICS_S = np.arange(69.3, 235, 10)


def write_verdicts(path, verdicts):
    rows = [f"{bout_id},{verdict}\n" for bout_id, verdict in verdicts.items()]
    path.write_text("".join(["id,verdict\n", *rows]), encoding="utf-8")


def reviewed_audio(*paths, labels=(LABEL,), verdicts=None, archives=()):
    options = ReviewOptions(labels=list(labels), verdicts=verdicts, archives=list(archives))
    sources = load_sources(paths, [LABEL], DatasetOptions(), options)
    annotated, _ = open_recordings(sources.annotated, None)
    return open_reviewed_audio(sources.reviewed[LABEL], LABEL, annotated, sources.test_files)


def clip_name(bout_id):
    return f"000000/000000001_{bout_id}.wav"


def write_card(folder, verdicts, label=LABEL):
    """Each bout lasts 5 s, from 2.5 s into its clip."""
    rows = [bout(name, label=label, clip=clip_name(name), clip_start_s=2.5) for name in verdicts]
    write_folder(folder, *rows)
    (folder / "clips" / "000000").mkdir(parents=True)
    for seed, name in enumerate(verdicts):
        samples = audio_with([], 11, np.random.default_rng(seed))
        soundfile.write(folder / "clips" / clip_name(name), samples, RATE_HZ)
    write_verdicts(folder / "verdicts.csv", verdicts)
    return folder


def test_a_card_gives_all_of_a_yes_only_the_inside_of_a_no_and_nothing_else(tmp_path):
    card = write_card(
        tmp_path / "cards" / "a", {"ya": "yes", "na": "no", "nb": "no", "ua": "unsure", "xa": ""}
    )
    (card / "clips" / clip_name("nb")).unlink()

    audio = reviewed_audio(tmp_path / "cards")

    parts = {part.recording.audio.stem[-2:]: (part.reviewed_seconds, len(part.calls)) for part in audio.parts}
    assert parts == {"ya": (range(2, 8), 1), "na": (range(3, 7), 0)}
    assert audio.notices == ["left out 1 verdict, as their clips were deleted or never kept"]
    assert not audio.failures


def test_another_label_and_verdicts_kept_elsewhere_must_be_named(tmp_path):
    card = write_card(tmp_path / "card", {"na": "no"}, label="Peeping frog")
    elsewhere = (card / "verdicts.csv").rename(tmp_path / "mine.csv")

    with pytest.raises(EsoEdgeError, match=r"listened for 'Peeping frog'.*--reviewed-label"):
        reviewed_audio(card)
    with pytest.raises(EsoEdgeError, match=r"has a yes or a no.*--verdicts"):
        reviewed_audio(card, labels=["peeping frog"])
    assert len(reviewed_audio(card, labels=["peeping frog"], verdicts=elsewhere).parts) == 1


@pytest.mark.parametrize(
    ("after", "sentence", "has_a_loss"),
    [
        (
            Counts(calls=17, calls_found=13, fp=1),
            "finds 13 of 17 calls (was 10), with 1 false alarm (was 2).",
            False,
        ),
        (
            Counts(calls=17, calls_found=0, fp=0),
            "finds 0 of 17 calls (was 10), with 0 false alarms (was 2).",
            True,
        ),
        (Counts(fp=3), "gives 3 false alarms (was 2), on audio without calls.", True),
    ],
)
def test_the_comparison_ends_in_one_plain_sentence(after, sentence, has_a_loss):
    before = Counts(calls=after.calls, calls_found=min(10, after.calls), fp=2)
    part = ComparedAudio(title="it", duration_s=900, before=before, after=after)
    earlier = EarlierModel(bundle=None, detectors=None, used=None)

    comparison = Comparison(earlier=earlier, annotated=part, reviewed=None, failures=[])

    assert comparison.describe().splitlines()[-1] == f"The new model {sentence}"
    assert comparison.has_a_loss == has_a_loss


@needs_torch
def test_the_comparison_counts_as_evaluate_does(cli, study, tmp_path):
    write_recordings(tmp_path / "new", 2, first_seed=70)
    write_recording(tmp_path / "new" / "misplaced.wav", seed=72, boxes_on_calls=False)
    write_site(tmp_path / "new" / "mimics.wav", seed=73)
    dataset = load_training_set([tmp_path / "new"], [LABEL], DatasetOptions(keep_unannotated=True))
    stretches = [whole(audio) for audio in open_recordings(dataset, None)[0]]
    bundle = study / "models" / "eso"

    detectors = Detectors(bundle)
    counts = compare(open_earlier_model(bundle), detectors, detectors, stretches).annotated.after

    assert (
        cli("evaluate", bundle, tmp_path / "new", "--keep-unannotated", "-o", tmp_path / "report").status == 0
    )
    measured = json.loads((tmp_path / "report" / "metrics.json").read_text())["eso"]
    assert (counts.calls, counts.calls_found, counts.fp) == (18, measured["calls_found"], measured["fp"])
    assert 0 < counts.calls_found < 18
    assert counts.fp > 0


def write_site(path, seed):
    """Five calls, and then a mimic with the same sweep, which a brief higher note follows."""
    samples = audio_with(CALLS_S, 240, np.random.default_rng(seed))
    mimic = 0.06 * np.append(sweep(*CALL_BAND_HZ), sweep(600, 600)[::3])
    for start_s in MIMICS_S:
        first = int(start_s * RATE_HZ)
        samples[first : first + len(mimic)] += mimic
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE_HZ)
    return samples


def replay_and_review(bundle, archive, data):
    assert main(["replay", str(bundle), str(archive), "--data-dir", str(data), "--jobs", "1"]) == 0
    verdicts = {each.id: "yes" if each.start_s < 60 else "no" for each in Study([data]).bouts()}
    write_verdicts(data / "verdicts.csv", verdicts)
    return data


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """An annotated dataset, a model of it, an archive, and that archive's reviewed data folder."""
    folder = tmp_path_factory.mktemp("study")
    write_recordings(folder / "annotated", 4)
    words = ["train", str(folder / "annotated"), "--label", LABEL, "-o", str(folder / "models"), *BRIEFLY]
    assert main(words) == 0
    write_site(folder / "archive" / "pond" / "night.wav", seed=50)
    replay_and_review(folder / "models" / "eso", folder / "archive", folder / "data")
    return folder


@needs_torch
def test_training_again_drops_the_mimic_keeps_the_calls_and_says_so(cli, study, tmp_path):
    words = [study / "annotated", study / "data", "--label", LABEL, "--earlier", study / "models"]

    outcome = cli("train", *words, "-o", tmp_path / "again", *BRIEFLY, "--steps", "200")

    assert outcome.status == 0, outcome.err
    samples = write_site(tmp_path / "other.wav", seed=51)
    before = Detector(study / "models" / "eso").detect(samples, RATE_HZ).bouts
    after = Detector(tmp_path / "again" / "eso").detect(samples, RATE_HZ).bouts
    assert sum(each.start_s > 60 for each in before) >= 10
    assert sum(each.start_s > 60 for each in after) <= 3
    assert sum(each.start_s < 60 for each in after) == len(CALLS_S)
    for text in (outcome.out, (tmp_path / "again" / "report.html").read_text(encoding="utf-8")):
        assert "On reviewed bouts that neither model saw" in text
        assert "There are no annotated calls that neither model saw" in text
        assert "The new model gives" in text


@needs_torch
def test_what_is_compared_on_is_new_to_both_models_whatever_the_seed(study, tmp_path):
    earlier = open_earlier_model(study / "models")
    more = shutil.copytree(study / "annotated", tmp_path / "moved")
    write_recordings(more / "new", 4, first_seed=20)
    options = ReviewOptions(labels=[LABEL], verdicts=None, archives=[])
    annotated, _ = open_recordings(load_sources([more], [LABEL], DatasetOptions(), options).annotated, None)
    recordings = annotated + reviewed_audio(study / "data").parts

    def seconds_of(stretches):
        return {(each.audio.checksum, second) for each in stretches for second in each.seconds}

    def listed(seconds):
        return {
            (checksum, second) for checksum, parts in seconds.items() for part in parts for second in part
        }

    for seed in range(1, 5):
        plan = make_plan(recordings, [LABEL], TrainingOptions(seed=seed), earlier=earlier)
        seen = listed(earlier.used.training) | listed(earlier.used.validation)
        assert {each.audio.is_reviewed for each in plan.set_aside} == {True, False}
        assert not seconds_of(plan.set_aside) & seen
        assert not seconds_of(plan.set_aside) & seconds_of(plan.folds.stretches)


@needs_torch
def test_verdicts_on_copies_of_annotated_or_test_recordings_are_left_out(study, tmp_path):
    dataset = tmp_path / "dataset"
    write_recordings(dataset / "train", 1)
    write_recordings(dataset / "test", 1, first_seed=30)
    (tmp_path / "archive").mkdir()
    shutil.copy(dataset / "train" / "night0.wav", tmp_path / "archive" / "a.wav")
    shutil.copy(dataset / "test" / "night0.wav", tmp_path / "archive" / "b.wav")
    data = replay_and_review(study / "models" / "eso", tmp_path / "archive", tmp_path / "data")

    audio = reviewed_audio(dataset, data)

    assert not audio.parts
    assert audio.notices[0].endswith("are test data: b.wav")
    assert audio.notices[1].endswith("are annotated: a.wav")


@needs_torch
def test_a_moved_archive_is_a_failure_until_it_is_named(study, tmp_path):
    archive = write_recordings(tmp_path / "archive", 1, first_seed=40)
    data = replay_and_review(study / "models" / "eso", archive, tmp_path / "data")
    moved = archive.rename(tmp_path / "moved")

    assert "--archive" in reviewed_audio(data).failures[0]
    found = reviewed_audio(data, archives=[moved])
    assert found.parts
    assert not found.failures


@needs_torch
def test_the_earlier_model_is_not_replaced_unasked(cli, study):
    models = study / "models"

    outcome = cli("train", study / "annotated", "--label", LABEL, "--earlier", models, "-o", models)

    assert outcome.status == 2
    assert "may turn out worse" in outcome.err


@needs_torch
def test_a_list_of_used_audio_that_is_another_models_or_damaged_is_not_believed(study, tmp_path):
    bundle = shutil.copytree(study / "models" / "eso", tmp_path / "eso")
    shutil.copy(study / "models" / "baseline" / USED_AUDIO_FILE, bundle)
    assert read_used_audio(bundle) is None

    (bundle / USED_AUDIO_FILE).write_text("[1", encoding="utf-8")
    with pytest.raises(EsoEdgeError, match="damaged"):
        read_used_audio(bundle)


def test_a_bundle_of_0_2_0_still_knows_the_recordings_that_it_learned_from(tmp_path):
    bundle = shutil.copytree(TEST_DATA / "released" / "bundle-format-2", tmp_path / "eso")
    path = TEST_DATA / "released" / "archive" / "ridge" / "20250501_060000.wav"
    as_0_2_0_stored_it = "26ea1983f5e0a9e2"
    write_used_audio(bundle, [UsedRecording(name="a.wav", checksum=as_0_2_0_stored_it, training=[(0, 10)])])

    (unseen,) = open_earlier_model(bundle).unseen([whole(annotated("renamed.wav", 25, [], path=path))])

    assert unseen.seconds == range(10, 25)
