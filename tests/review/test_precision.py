"""The estimate of precision, against simulated truth."""

import numpy as np
import pytest

from eso_edge.review.precision import Outcome, PrecisionCurve, score_text
from eso_edge.review.strata import Strata
from eso_edge.store.verdicts import Chosen, Verdict, VerdictRow, Verdicts


class Study:
    """Bouts whose truth is known. Sites differ in size and in precision, and scores crowd near 1."""

    def __init__(self, seed, bouts=3000, sites=4, bias=0.0, slope=0.6):
        self.random = np.random.default_rng(seed)
        site_shares = 1 / np.arange(1, sites + 1) ** 1.5
        self.sites = self.random.choice(sites, bouts, p=site_shares / site_shares.sum())
        logits = self.random.exponential(5, bouts)
        self.scores = (1 / (1 + np.exp(-logits))).astype(np.float32).astype(float)
        odds = slope * (logits - 3) + self.random.normal(0, 1.5, sites)[self.sites] + bias
        self.is_true = self.random.random(bouts) < 1 / (1 + np.exp(-odds))
        self.ids = [f"s{seed}b{index}" for index in range(bouts)]
        self.strata = Strata(self.ids, self.scores, [f"site {site}" for site in self.sites])
        self.verdicts = Verdicts()

    def review(self, indices, chosen):
        for index in indices:
            if self.ids[index] not in self.verdicts.by_id:
                verdict = Verdict.YES if self.is_true[index] else Verdict.NO
                self.verdicts.add(VerdictRow(id=self.ids[index], verdict=verdict, chosen=chosen))

    def sample(self, count):
        self.review(self.strata.draw_order()[:count], Chosen.SAMPLE)

    def curve(self, **options):
        return PrecisionCurve(self.strata, self.verdicts, **options)

    def truth(self, threshold):
        return self.is_true[self.scores >= threshold].mean()


def sample_only(study):
    study.sample(250)


def confirmed_ones_then_sample(study):
    study.review(np.flatnonzero(study.is_true)[:300], Chosen.BEST)
    study.sample(250)


def sample_then_typed_rejections(study):
    study.sample(250)
    study.review(np.flatnonzero(~study.is_true)[:300], Chosen.TYPED)


def one_site_then_all(study):
    order = study.strata.draw_order()
    study.review(order[study.sites[order] == 3][:100], Chosen.SAMPLE)
    study.sample(250)


@pytest.mark.parametrize("sites", [4, 40])
@pytest.mark.parametrize(
    "review",
    [
        sample_only,
        confirmed_ones_then_sample,
        sample_then_typed_rejections,
        one_site_then_all,
    ],
)
def test_the_interval_covers_and_the_estimate_is_unbiased(review, sites):
    covered = []
    errors = []
    widths = []
    for seed in range(60):
        study = Study(seed, sites=sites)
        review(study)
        points = study.curve().points
        covered += [point.low - 1e-9 <= study.truth(point.threshold) <= point.high + 1e-9 for point in points]
        errors.append(points[-1].precision - study.is_true.mean())
        widths.append(points[-1].high - points[-1].low)
    assert np.mean(covered) >= 0.95
    assert abs(np.mean(errors)) < 0.012
    assert np.mean(widths) < 0.16


@pytest.mark.parametrize("sampled", [20, 45, 56])
def test_the_interval_covers_in_a_small_study_up_to_its_end(sampled):
    covered = []
    for seed in range(200):
        study = Study(seed, bouts=60, bias=3)
        study.sample(sampled)
        point = study.curve().points[-1]
        covered.append(point.low - 1e-9 <= study.is_true.mean() <= point.high + 1e-9)
    assert np.mean(covered) >= 0.95


def test_a_threshold_that_is_given_does_reach_the_target():
    reached = []
    for seed in range(100):
        study = Study(seed, slope=0.3, bias=1)
        study.sample(600)
        point = study.curve().advice(0.9).point
        if point:
            reached.append(study.truth(point.threshold) >= 0.9)
    assert len(reached) > 70
    assert np.mean(reached) >= 0.95


def test_a_model_that_is_always_wrong_has_no_threshold():
    study = Study(0, bias=-100)
    study.scores = study.random.random(3000)
    study.strata = Strata(study.ids, study.scores, ["site"] * 3000)
    study.sample(150)
    advice = study.curve().advice(0.9)
    assert advice.outcome is Outcome.NEEDS_THE_TOP
    assert 0 < advice.more_verdicts <= 20
    study.review(np.argsort(-study.scores)[:20], Chosen.TOP)
    advice = study.curve().advice(0.9)
    assert advice.outcome is Outcome.NONE_EXISTS
    assert "Even the top 30 bouts" in advice.sentence()
    assert "train again" in advice.sentence()


@pytest.mark.parametrize("seed", range(10))
def test_a_threshold_inside_the_top_band_is_never_denied_and_is_found(seed):
    study = Study(seed, bouts=66)
    highest_first = np.argsort(-study.scores)
    study.is_true = np.isin(range(66), highest_first[:9])
    for count in range(1, 67):
        study.sample(count)
        advice = study.curve().advice(0.9)
        if advice.outcome is not Outcome.NEEDS_MORE:
            break
    if advice.outcome is Outcome.NEEDS_THE_TOP:
        unreviewed = [index for index in highest_first if study.ids[index] not in study.verdicts.by_id]
        study.review(unreviewed[: advice.more_verdicts], Chosen.TOP)
    point = study.curve().advice(0.9).point
    assert (point.bouts, point.precision) == (10, 0.9)


def test_unsure_verdicts_alone_deny_no_threshold():
    study = Study(0, bouts=30)
    for bout_id in study.ids:
        study.verdicts.add(VerdictRow(id=bout_id, verdict=Verdict.UNSURE, chosen=Chosen.SAMPLE))
    advice = study.curve().advice(0.9)
    assert advice.outcome is Outcome.ALL_UNSURE
    assert "Decide some of them" in advice.sentence()


@pytest.mark.parametrize("seed", range(5))
def test_typing_only_the_yeses_gives_no_precision_to_any_unreviewed_bout(seed):
    study = Study(seed, bouts=300)
    study.review(np.flatnonzero(study.is_true), Chosen.TYPED)
    curve = study.curve()
    point = curve.advice(0.8).point
    assert point is None or study.truth(point.threshold) == 1
    assert curve.points[-1].precision is None
    assert "give no precision" in curve.caveat


def test_the_score_to_type_keeps_exactly_the_bouts_of_its_threshold():
    study = Study(0)
    curve = study.curve()
    for point in curve.points:
        assert np.count_nonzero(study.scores >= float(curve.least_score_text(point))) == point.bouts


def test_the_verdicts_asked_for_settle_the_question():
    study = Study(0, bias=100)
    study.sample(10)
    advice = study.curve().advice(0.9)
    assert advice.outcome is Outcome.NEEDS_MORE
    assert 10 < advice.more_verdicts < 150
    study.sample(10 + advice.more_verdicts)
    assert study.curve().advice(0.9).outcome is Outcome.FOUND


def test_best_first_verdicts_alone_give_no_estimate():
    study = Study(0)
    study.review(np.flatnonzero(study.is_true)[:200], Chosen.BEST)
    curve = study.curve()
    assert curve.points[-1].precision is None
    assert curve.advice(0.9).outcome is Outcome.NEEDS_MORE


def test_a_table_typed_from_the_top_says_nothing_of_lower_scores():
    study = Study(0, bias=100)
    study.review(np.argsort(-study.scores)[:350], Chosen.TYPED)
    curve = study.curve()
    assert curve.advice(0.99).point.bouts == 350
    assert curve.points[-1].precision is None


def test_when_all_are_reviewed_the_threshold_is_exact():
    study = Study(0, bouts=200)
    study.is_true = study.scores >= np.sort(study.scores)[110]
    study.review(range(200), Chosen.TYPED)
    curve = study.curve()
    point = curve.advice(0.9).point
    assert (point.bouts, point.precision, point.low) == (100, 0.9, 0.9)
    assert curve.caveat is None


def test_the_sample_passes_over_bouts_whose_audio_is_gone():
    study = Study(0)
    study.review([index for index in study.strata.draw_order()[:400] if index % 2], Chosen.SAMPLE)
    assert study.curve(has_audio=lambda index: index % 2).points[-1].verdicts == len(study.verdicts.by_id)


def test_the_first_round_takes_in_every_site_and_band():
    study = Study(0)
    first = study.strata.draw_order()[: len(study.strata.members)]
    assert all(np.isin(members, first).sum() == 1 for members in study.strata.members)
    assert set(study.sites[first]) == {0, 1, 2, 3}


@pytest.mark.parametrize("scores", [[], [0.7], [1.0] * 100])
def test_few_or_equal_scores(scores):
    ids = [f"b{index}" for index in range(len(scores))]
    curve = PrecisionCurve(Strata(ids, scores, ["site"] * len(scores)), Verdicts())
    assert [point.bouts for point in curve.points] == ([len(scores)] if scores else [])
    assert curve.advice(0.9).point is None


def test_scores_near_one_keep_their_digits():
    assert [score_text(score) for score in (0.5, 0.7329, 0.99991234, 1.0)] == [
        "0.500",
        "0.732",
        "0.9999123",
        "1.000",
    ]
