import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eso_edge.errors import EsoEdgeError
from eso_edge.replay.score_runs import read_score_runs
from eso_edge.replay.scores_table import read_scores

HEADING = "file,start_s,probability,channel,model,dead"
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["a.wav", '"b,""c"".wav"', "'=d.wav"]),
        st.sampled_from([1, 1, 1, 1, 1, 1, 3, 0, 0.5]),
        st.sampled_from(["0", "0.25", "0.899999976", "1e-07", "1", "0.5", "0.75", "nan", "1.5", "0,5"]),
        st.sampled_from(["m,0", "m,0", "m,1", "other,0"]),
    ),
    max_size=6,
)


def outcome(path):
    try:
        files = read_scores(path, ["m"])
    except EsoEdgeError as error:
        return str(error)
    return [(name, file.probabilities[0].tobytes(), file.dead) for name, file in files.items()]


@given(ROWS, st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_reading_by_runs_gives_what_reading_by_rows_gives(tmp_path_factory, rows, line_end, ends_with_one):
    path = tmp_path_factory.getbasetemp() / "scores.csv"
    lines = []
    second = 0
    for name, step, probability, model_and_dead in rows:
        for _repeat in range(2):
            second += step
            lines.append(f"{name},{second},{probability},1,{model_and_dead}")
    outcomes = []
    # Only the general reader takes headings in capitals.
    for heading in (HEADING, HEADING.upper()):
        text = line_end.join([heading, *lines]) + (line_end if ends_with_one else "")
        path.write_bytes(text.encode())
        outcomes.append(outcome(path))
    assert outcomes[0] == outcomes[1]


def test_a_table_of_many_blocks_keeps_its_gaps_and_dead_windows(tmp_path):
    random = np.random.default_rng(0)
    lines = []
    for name in ("a.wav", "é.wav", "c.wav"):
        for second in np.flatnonzero(random.random(9000) > 0.01):
            is_dead = second % 500 < 3
            probability = 0 if is_dead else random.random()
            lines.append(f"{name},{second},{probability:.9g},1,m,{is_dead:d}\n")
    path = tmp_path / "scores.csv"
    path.write_text("".join([f"{HEADING.upper()}\n", *lines]), encoding="utf-8-sig")
    by_rows = outcome(path)
    path.write_text("".join([f"{HEADING}\n", *lines]), encoding="utf-8-sig")

    assert sum(len(run.probabilities) for run in read_score_runs(path, HEADING.split(","))) == len(lines)
    assert outcome(path) == by_rows


def test_the_table_that_replay_writes_is_read_by_runs(replay, save, tmp_path):
    assert replay(save("a, b.wav"), "--scores", "scores.csv").status == 0
    (run,) = read_score_runs(tmp_path / "scores.csv", [*HEADING.split(","), "details"])
    assert run.row.cells["file"].endswith("a, b.wav")
    assert (run.start_s, len(run.probabilities)) == (0, 59)
    assert run.probabilities.max() == pytest.approx(1, abs=0.1)
