import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.errors import EsoEdgeError
from eso_edge_identify import (
    NEW_INDIVIDUAL,
    Features,
    identify,
    ranking,
)
from eso_edge_identify.catalogue import Catalogue
from eso_edge_identify.screen.costs import Processor, RankingJob
from tests.identify.problems import FLOAT32, KINDS, ROUNDINGS, cosines, make_screen, problem


def assert_exact(rankings, references, queries, ids, top, new_below):
    """Against every pair in float64. Individuals within float32 rounding may come in either order."""
    labels, scores = np.array(list(ids.values())), cosines(references, queries)
    best = {label: scores[:, labels == label].max(axis=1) for label in set(ids.values())}
    best[NEW_INDIVIDUAL] = np.full(len(queries), new_below)
    expected = -np.sort(-np.array(list(best.values())).T)[:, :top]
    np.testing.assert_allclose(
        [[p.score for p in ranked] for ranked in rankings], expected, rtol=0, atol=FLOAT32
    )
    for query, ranked in enumerate(rankings):
        assert [p.rank for p in ranked] == list(range(1, len({p.predicted_id for p in ranked}) + 1))
        assert all(abs(p.score - best[p.predicted_id][query]) < FLOAT32 for p in ranked)


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("kind", KINDS)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 120), st.integers(1, 9), st.integers(1, 200), st.integers(1, 60)),
    top=st.integers(1, 12),
    new_below=st.sampled_from([-1, 0, 0.5, 1]),
)
def test_ranking_is_exact_with_and_without_the_screen(rounding, kind, seed, shape, top, new_below):
    references, queries, ids = problem(kind, seed, *shape)
    plain = identify(references, queries, ids, top=top, new_below=new_below)
    assert_exact(list(plain.values()), references, queries, ids, top, new_below)
    catalogue = Catalogue(Features(references, references.values()), ids, top, new_below)
    units = Features(queries, queries.values()).vectors
    all_bounds = make_screen(catalogue.vectors, catalogue.order, rounding).upper_bounds(units)
    shortlists = [catalogue.shortlist(query, bounds) for query, bounds in zip(units, all_bounds, strict=True)]
    screened = catalogue.rank_by_shortlists(shortlists)
    assert_exact(screened, references, queries, ids, top, new_below)


def with_near_ties(tied_queries):
    references, queries, ids = problem("random", 0, 2000, 1000, 512, 900)
    for vector in [*list(references.values())[:600], *list(queries.values())[:tied_queries]]:
        vector[:] = 1 + 0.01 * vector
    return references, queries, ids


@pytest.mark.parametrize(("tied_queries", "jobs"), [(0, 1), (200, 3), (1000, 2)])
def test_the_screen_is_exact_when_none_some_or_all_queries_are_near_ties(tied_queries, jobs):
    references, queries, ids = with_near_ties(tied_queries)
    done = []
    predictions = identify(references, queries, ids, jobs=jobs, method="screen", advance=done.append)
    assert list(predictions) == list(queries)
    assert sum(done) == len(queries)
    assert_exact(list(predictions.values()), references, queries, ids, 5, 0.5)


@pytest.mark.parametrize(("tied_queries", "wins"), [(0, True), (1000, False)])
def test_the_trial_is_exact_and_turns_the_screen_down_for_near_ties(tied_queries, wins):
    references, queries, ids = with_near_ties(tied_queries)
    catalogue = Catalogue(Features(references, references.values()), ids, 5, 0.5)
    # With this many queries, only the shortlists decide.
    job = RankingJob(2000, 10**6, 5504, threads=1, processor=Processor(has_avx2=True, has_vnni=True))
    ranker = ranking.Ranker(catalogue, Features(queries, queries.values()).vectors, job)
    rankings, mean_shortlist_length = ranker.run_trial()
    sampled = {row: queries[f"q{row}"] for row in rankings}
    assert_exact(list(rankings.values()), references, sampled, ids, 5, 0.5)
    assert job.screen_wins(mean_shortlist_length) == wins


@pytest.mark.parametrize("kind", ["random", "clustered"])
def test_a_query_gets_the_same_digits_alone_as_in_a_screened_job(kind):
    references, queries, ids = problem(kind, 3, 2000, 600, 1024, 900)
    few = identify(references, dict(list(queries.items())[:100]), ids)
    assert few.items() <= identify(references, queries, ids, method="screen").items()


def test_a_tie_for_the_last_place_goes_to_the_first_id_whichever_has_the_higher_bound():
    for vector, query in np.random.default_rng(0).normal(size=(30, 2, 5504)):
        catalogue = Catalogue(Features("abc", [vector] * 3), {"a": "A", "b": "B", "c": "C"}, 1, -1)
        unit_query = Features("q", [query]).vectors[0]
        shortlist = catalogue.shortlist(unit_query, np.array([1, 1, 2], np.float32))
        assert catalogue.rank_by_shortlists([shortlist])[0][0].predicted_id == "A"


def test_an_individual_with_600_close_images_does_not_hide_the_others():
    references = {f"a{n}": [1, n * 1e-5] for n in range(600)} | {"b": [1, 1], "c": [-1, 0]}
    ranked = identify(references, {"q": [1, 0]}, {name: name[0] for name in references})["q"]
    assert [p.predicted_id for p in ranked] == ["a", "b", NEW_INDIVIDUAL, "c"]


def test_new_individual_wins_a_tie_and_leaves_the_callers_vectors_alone():
    vector = np.array([2, 2, 2, 2], np.float32)
    ranked = identify({"r": vector}, {"q": [1, 0, 0, 0]}, {"r": "A"})["q"]
    assert ranked == [(1, NEW_INDIVIDUAL, 0.5), (2, "A", 0.5)]
    assert vector.tolist() == [2, 2, 2, 2]


@pytest.mark.parametrize(
    "options", [{"top": 0}, {"new_below": float("nan")}, {"jobs": 0}, {"method": "fast"}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(EsoEdgeError, match="must be"):
        identify({"r": [1]}, {"q": [1]}, {"r": "A"}, **options)


def test_omp_num_threads_sets_the_default_jobs(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "37")
    assert ranking.default_jobs() == 37
