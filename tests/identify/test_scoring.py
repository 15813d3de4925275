import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from eso_edge_identify import NEW_INDIVIDUAL, Proposal, identify, score_ids
from eso_edge_identify.spelling import possible_originals


def ranked(*ids):
    return [Proposal(rank, individual) for rank, individual in enumerate(ids, 1)]


@pytest.mark.parametrize(
    ("proposed", "precision"), [("A", 1), ("BAA", 1 / 2), ("BCDEA", 1 / 5), ("BCDEFA", 0), ("B", 0), ("", 0)]
)
def test_precision_is_one_over_the_first_rank_within_five(proposed, precision):
    evaluation = score_ids({"q": ranked(*proposed)}, {"q": "A"})
    assert (evaluation.map, evaluation.overall.top1_accuracy) == (precision, precision == 1)


@pytest.mark.parametrize(
    ("rounded", "intact", "originals"),
    [
        ("9.89564E+11", ["989563596678", "989563499999"], ["989563596678"]),
        ("9,89564E+11", ["989563596678"], ["989563596678"]),
        ("9.89565E+11", ["989564500000"], ["989564500000"]),
        ("1.00E+12", ["999999999999"], ["999999999999"]),
        ("3.82E+15", ["382000249e07", "382000249f07"], ["382000249e07"]),
        ("2.04197E+11", ["0204196760360"], ["0204196760360"]),
        ("9.89564E+11", ["989563596678", "989564000001"], ["989563596678", "989564000001"]),
        ("9.89564E+11", ["1e9999999999", "98956359667"], []),
    ],
)
def test_originals_are_the_ids_that_round_to_the_digits_shown(rounded, intact, originals):
    assert possible_originals({rounded, *intact}) == {rounded: originals}


def test_ids_are_restored_in_either_table_but_only_without_doubt():
    predictions = {"a": ranked("111111222222"), "b": ranked("3.33333E+11"), "c": ranked("555555000001")}
    ids = {"a": "1.11111E+11", "b": "333333444444", "c": "5.55555E+11", "train": "555555000002"}
    evaluation = score_ids(predictions, ids)
    assert [score.precision for score in evaluation.by_image] == [1, 1, 0]
    assert [entry.restored for entry in evaluation.changed_ids] == [True, True, False]


def test_lost_leading_zeros_are_reported_but_not_guessed():
    evaluation = score_ids({"q": ranked("007")}, {"q": "7"})
    assert (evaluation.map, evaluation.changed_ids) == (0, [("7", ["007"], False, 1, 0)])


def test_the_interval_counts_individuals_not_their_photographs():
    def interval(photographs):
        ids = {f"{animal}-{n}": str(animal) for animal in range(400) for n in range(photographs)}
        return score_ids(
            {image: ranked(i if int(i) % 2 else "x") for image, i in ids.items()}, ids
        ).overall.interval

    assert interval(1) == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.005)
    assert interval(5) == interval(1)


@given(
    seed=st.integers(0, 999),
    top=st.integers(1, 7),
    hundredths=st.integers(0, 100),
    individuals=st.integers(2, 12),
)
@example(seed=0, top=6, hundredths=0, individuals=2)
@example(seed=0, top=6, hundredths=0, individuals=12)
def test_map_by_threshold_agrees_with_ranking_again(seed, top, hundredths, individuals):
    random = np.random.default_rng(seed)
    references = {f"r{n}": random.normal(size=4) for n in range(20)}
    queries = {f"q{n}": random.normal(size=4) for n in range(30)}
    ids = {name: str(random.integers(individuals)) for name in references}
    ids |= {name: str(random.choice([*ids.values(), *[NEW_INDIVIDUAL] * 8])) for name in queries}

    def evaluate(threshold):
        return score_ids(identify(references, queries, ids, top=top, new_below=threshold), ids)

    threshold, least, most = evaluate(0.5).by_threshold[hundredths]
    assert least - 1e-12 <= evaluate(threshold).map <= most + 1e-12
    # A smaller catalogue gives under six proposals, which look like those of a lower --top.
    if threshold >= 0.5 or (top > 5 and len({ids[name] for name in references}) >= 5):
        assert least == most


@pytest.mark.parametrize("proposals", [ranked("A"), [Proposal(1, "A", 0.1), Proposal(2, "B", 0.4)]])
def test_there_is_no_map_by_threshold_without_falling_scores(proposals):
    assert score_ids({"q": proposals}, {"q": "A"}).by_threshold == []
