import numpy as np
import pytest

from eso_edge_identify import Features
from eso_edge_identify.screen.bounds import is_never_too_small, multiply, to_columns, to_unsigned
from eso_edge_identify.screen.costs import Processor, RankingJob
from eso_edge_identify.screen.rounding import MAXIMUM_UNSATURATED_PAIR_SUM, round_vectors
from tests.identify.problems import KINDS, ROUNDINGS, cosines, make_screen, problem

WITH_VNNI = Processor(has_avx2=True, has_vnni=True)
WITHOUT_VNNI = Processor(has_avx2=True, has_vnni=False)
ARM = Processor(has_avx2=False, has_vnni=False)


def units(vectors):
    return Features(vectors, vectors.values()).vectors


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [70, 5504])
def test_no_similarity_exceeds_its_bound(rounding, kind, size):
    references, queries, _ = problem(kind, 0, 1100, 23, size, 1)
    screen = make_screen(units(references), np.arange(1100), rounding)
    margins = np.array(list(screen.upper_bounds(units(queries)))) - cosines(references, queries)
    assert margins.min() >= 0
    if kind in ("random", "clustered", "positive"):
        assert margins.mean() < 0.022  # Not the maximum: saturation at the bottom lifts a few bounds.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit_pair_sums", [False, True])
def test_rounding_keeps_to_the_limits(kind, limit_pair_sums):
    vectors = units(problem(kind, 1, 70, 0, 900, 1)[0])
    rounded = round_vectors(
        vectors, np.arange(70), np.zeros_like(vectors[0]), limit_pair_sums=limit_pair_sums
    )
    integers = rounded.integers.astype(int)
    assert np.abs(integers).max() <= 127
    if limit_pair_sums:
        assert (integers[:, 0::2] + integers[:, 1::2]).max() <= MAXIMUM_UNSATURATED_PAIR_SUM


def test_the_product_is_never_too_small_at_the_edge_of_its_range():
    random = np.random.default_rng(1)
    references = random.choice([-127, 1, 64, 127], (40, 256))
    if not is_never_too_small(256, limit_pair_sums=False):
        references[:, 1::2] = np.minimum(
            references[:, 1::2], MAXIMUM_UNSATURATED_PAIR_SUM - references[:, ::2]
        )
    queries = random.choice([-127, 0, 127, 127], (30, 256))
    products = multiply(to_unsigned(queries.astype(np.int8)), to_columns(references.astype(np.int8)))
    assert (products >= queries @ references.T).all()


@pytest.mark.parametrize(
    ("references", "queries", "vector_size", "threads", "processor", "wins"),
    [
        (20_000, 10_000, 5504, 1, WITH_VNNI, True),
        (20_000, 10_000, 5504, 1, WITHOUT_VNNI, True),
        (20_000, 10_000, 5504, 1, ARM, False),
        (20_000, 10_000, 5504, 32, WITH_VNNI, False),
        (20_000, 10_000, 128, 1, WITH_VNNI, False),
        (5000, 1500, 5504, 1, WITH_VNNI, False),
        (5000, 1500, 5504, 1, WITHOUT_VNNI, False),
        (1_000_000, 200, 5504, 1, WITH_VNNI, False),
        (200, 1_000_000, 5504, 1, WITH_VNNI, False),
    ],
)
def test_the_screen_is_only_for_jobs_that_repay_it(
    references, queries, vector_size, threads, processor, wins
):
    job = RankingJob(references, queries, vector_size, threads, processor)
    assert job.screen_wins(mean_shortlist_length=10) == wins
