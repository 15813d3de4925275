import numpy as np
import pytest

from eso_edge_identify import Features, screen
from eso_edge_identify.jit import has_jit, worth_compiling
from eso_edge_identify.pairs import COMPILE_FROM_PAIRS, similarities
from eso_edge_identify.rounding import PAIRS_A_RUN, Limits, Rounded, round_rows
from tests.identify.problems import FLOAT32, KINDS, METHODS, build_screen, cosines, needs_jit, problem


def units(vectors):
    return Features(vectors, vectors.values()).vectors


def by_run(integers):
    """As (row, run, pair, number)."""
    return integers.astype(np.int64).reshape(len(integers), PAIRS_A_RUN, -1, 2).transpose(0, 2, 1, 3)


def multiply(method, left, right, run_scales):
    product = method.product(Rounded(right.astype(np.int8), run_scales.astype(np.int16), *[None] * 4))
    out = np.empty((len(left), len(right)), np.int32)
    product(method.product.prepare(left.astype(np.int8)), out)
    return out, np.einsum("irpn,jrpn,jr->ij", by_run(left), by_run(right), run_scales)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [70, 5504])
def test_no_similarity_exceeds_its_bound(method, kind, size):
    references, queries, _ = problem(kind, 0, 1100, 23, size, 1)
    built = build_screen(units(references), np.arange(1100), method)
    margins = np.array(list(built.upper_bounds(units(queries)))) - cosines(references, queries)
    assert margins.min() >= 0
    if kind in ("random", "clustered", "positive"):
        assert margins.mean() < 0.022  # Not the maximum: saturation at the bottom lifts a few bounds.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limits", [Limits(), Limits(128), screen.AVX2.left, screen.AVX2.right])
def test_rounding_keeps_to_the_limits(kind, limits):
    vectors = units(problem(kind, 1, 70, 0, 900, 1)[0])
    rounded = round_rows(vectors, np.arange(70), np.zeros_like(vectors[0]), limits)
    runs = by_run(rounded.integers)
    assert np.abs(runs).max() <= 127
    assert runs.sum(axis=3).max() <= limits.most_pair_sum
    assert np.sqrt(np.square(runs).sum(axis=(2, 3))).max() <= limits.most_run_length
    assert rounded.run_scales.min() >= 1
    assert rounded.run_scales.sum(axis=1).max() < 2**16
    assert limits.scales_runs or rounded.run_scales.max() == 1


def test_the_onnx_product_is_never_too_small_at_the_edge_of_its_range():
    random, method = np.random.default_rng(1), screen.fastest_method(256, False)
    right = random.choice([-127, 1, 64, 127], (40, 256))
    right[:, 1::2] = np.minimum(right[:, 1::2], method.right.most_pair_sum - right[:, ::2])
    left = random.choice([-127, 0, 127, 127], (30, 256))
    product, expected = multiply(method, left, right, np.ones((40, 8), int))
    assert (product >= expected).all()


@needs_jit
@pytest.mark.parametrize("size", [64, 5504, 65_536])
def test_the_avx2_product_overflows_nothing_when_the_longest_runs_line_up(size):
    # Each shape of a run as (left, right), at the longest that the limits allow.
    shapes = [
        ([36] * 32, [27] * 32),
        ([104] * 4, [64] * 4),
        ([127, 0] * 2, [111, 0] * 2),
        ([127] * 2, [-111] * 2),
    ]
    lefts, rights = (
        np.array([np.pad(np.multiply(sign, run), (0, 32 - len(run))) for run in side for sign in (1, -1)])
        for side in zip(*shapes, strict=True)
    )
    rights[-1] = 0  # The opposite of the saturating pair is outside the limits.

    def rows(runs, count):
        return np.tile(np.resize(runs, (count, PAIRS_A_RUN, 2)), size // 32).reshape(count, size)

    scales = np.full((32, size // 32), (2**16 - 1) // (size // 32))
    product, expected = multiply(screen.AVX2, rows(lefts, 10), rows(rights, 32), scales)
    assert expected.max() > 0.9 * 2**31
    assert (product >= expected).all()
    unsaturated = by_run(rows(rights, 32)).sum(axis=3).min(axis=(1, 2)) >= -128
    assert unsaturated.sum() == 28
    np.testing.assert_array_equal(product[:, unsaturated], expected[:, unsaturated])


@needs_jit
@pytest.mark.parametrize("kind", ["random", "clustered", "heavy tails", "near ties"])
@pytest.mark.parametrize("size", [7, 1030, 5504])
def test_compiled_pairs_have_their_float32_similarities(kind, size):
    references, queries, _ = problem(kind, 2, 60, 18, size, 1)
    random = np.random.default_rng(0)
    chosen = [random.integers(0, 60, count) for count in (0, 1, COMPILE_FROM_PAIRS, 0, 13, 5, 0, 2, 0)]
    scores = similarities(units(queries)[::2], units(references), chosen, may_compile=True)
    for found, rows, expected in zip(scores, chosen, cosines(references, queries)[::2], strict=True):
        np.testing.assert_allclose(found, expected[rows], rtol=0, atol=FLOAT32)


def test_our_product_is_only_for_processors_that_saturate(monkeypatch):
    def method(limits, may_compile):
        monkeypatch.setattr(screen, "safe_limits", lambda _size: limits)
        return screen.fastest_method(5504, may_compile)

    assert method(Limits(128), True) is screen.AVX2
    assert method(Limits(128), False) == (screen.OnnxProduct, Limits(), Limits(128))
    assert method(Limits(), True) == (screen.OnnxProduct, Limits(), Limits())
    assert method(None, False) is None


def test_only_large_jobs_are_compiled():
    assert worth_compiling(20_000 * 10_000 * 5504) == has_jit()
    assert not worth_compiling(5000 * 1500 * 5504)
