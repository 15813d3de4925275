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


def test_the_table_that_replay_writes_is_read_by_runs(replay, save, tmp_path):
    assert replay(save("a, b.wav"), "--scores", "scores.csv").status == 0
    (run,) = read_score_runs(tmp_path / "scores.csv", [*HEADING.split(","), "details"])
    assert run.first_row.cells["file"].endswith("a, b.wav")
    np.testing.assert_array_equal(run.starts_s, range(59))
    assert run.probabilities.max() == pytest.approx(1, abs=0.1)
