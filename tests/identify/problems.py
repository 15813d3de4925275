"""Features that are hard to rank in different ways, and the ways to screen them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from eso_edge_identify.screen.bounds import Screen, build_screen
from eso_edge_identify.screen.rounding import ROTATION

FLOAT32 = 2e-6
ROUNDINGS = ["finest", "for processors without VNNI"]


def make_screen(vectors, order, rounding):
    with ThreadPoolExecutor(1) as pool:
        if rounding == "finest":
            return build_screen(vectors, order, pool)
        return Screen(vectors, order, pool, limit_pair_sums=True)


def after_rotation(rows):
    """Vectors that the screen's rotation turns into these rows. Each has its opposite, so the mean is 0."""
    vectors = (rows.reshape(-1, len(ROTATION)) @ ROTATION.T).reshape(rows.shape)
    return np.stack([vectors, -vectors], axis=1).reshape(-1, rows.shape[1])[: len(rows)]


def aligned_errors(random, count, size):
    """Half the rows lose nearly half a step in every number, and the others point along that loss."""
    rows = np.where(np.arange(count)[:, None] % 2, 1.0, random.integers(0, 3, (count, size)) + 0.499)
    rows[::2, 0] = 127
    return after_rotation(rows)


KINDS = {
    "random": lambda r, n, d: r.normal(size=(n, d)),
    "clustered": lambda r, n, d: r.normal(size=(9, d))[r.integers(0, 9, n)] + 0.4 * r.normal(size=(n, d)),
    "positive": lambda r, n, d: 3 + r.normal(size=(n, d)),
    "heavy tails": lambda r, n, d: r.standard_cauchy((n, d)),
    "near ties": lambda r, n, d: r.normal(size=(2, d))[r.integers(0, 2, n)] + 3e-3 * r.normal(size=(n, d)),
    "identical": lambda r, n, d: np.ones((n, d)),
    "one-hot": lambda r, n, d: np.eye(d)[r.integers(0, d, n)],
    "any scale": lambda r, n, d: r.normal(size=(n, d)) * 10.0 ** r.integers(-30, 30, (n, 1)),
    "saturating": lambda r, n, d: after_rotation(np.sign(r.normal(1.5, 1, (n, d + -d % 64)))),
    "aligned errors": lambda r, n, d: aligned_errors(r, n, d + -d % 64),
}


def problem(kind, seed, references, queries, size, individuals):
    random = np.random.default_rng(seed)
    vectors = KINDS[kind](random, references + queries, size).astype(np.float32)
    ids = {f"r{n}": f"id{random.integers(individuals)}" for n in range(references)}
    return (
        dict(zip(ids, vectors, strict=False)),
        {f"q{n}": v for n, v in enumerate(vectors[references:])},
        ids,
    )


def cosines(references, queries):
    left, right = (np.array(list(side.values()), np.float64) for side in (queries, references))
    return left @ right.T / np.outer(np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1))
