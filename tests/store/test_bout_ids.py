import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.store.study import Study
from tests.store.archives import recording, write_archive


def ids_after(folder, stretches, verdicts=None):
    """Replay one recording, and give its bouts' IDs in the order of time."""
    bouts = [(start_s, end_s - start_s, 0.9) for start_s, end_s in stretches]
    write_archive(folder, recording("x.wav", duration_s=600, bouts=bouts), verdicts=verdicts)
    return [bout.id for bout in sorted(Study([folder]).bouts(), key=lambda bout: bout.start_s)]


@pytest.mark.parametrize(
    ("verdict", "stretch", "keeps_id"),
    [
        (None, (18, 32), True),
        (None, (0, 50), False),
        ("yes", (0, 50), True),
        ("no", (0, 50), False),
        ("yes", (22, 25), False),
        ("no", (22, 25), True),
        ("yes", (28, 40), False),
    ],
)
def test_an_id_passes_on_where_its_verdict_would_still_hold(tmp_path, verdict, stretch, keeps_id):
    (first,) = ids_after(tmp_path, [(20, 30)])
    (second,) = ids_after(tmp_path, [stretch], {first: verdict} if verdict else {})
    assert (second == first) == keeps_id
    assert first in [bout.id for bout in Study([tmp_path]).bouts(with_replaced=True)]


def stretches_from(edges):
    edges = sorted(edges)
    return list(zip(edges[::2], edges[1::2], strict=False))


@given(st.lists(st.sets(st.integers(0, 30), max_size=8).map(stretches_from), min_size=1, max_size=4))
def test_no_replay_doubles_a_bout_or_loses_an_id(tmp_path_factory, replays):
    folder = tmp_path_factory.mktemp("data")
    all_ids = set()
    for stretches in replays:
        ids = ids_after(folder, stretches)
        assert len(set(ids)) == len(ids) == len(stretches)
        all_ids.update(ids)
    assert ids_after(folder, replays[-1]) == ids
    assert {bout.id for bout in Study([folder]).bouts(with_replaced=True)} == all_ids
