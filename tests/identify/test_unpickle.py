import contextlib
import io
import pickle
import sys
from collections import OrderedDict
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge.files.pickles import load_pickle


class Anything:
    def __init__(self, *arguments):
        self.arguments = arguments


def load(data, stand_ins=None, **options):
    return load_pickle(io.BytesIO(data), stand_ins or {}, **options)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_names_resolve_to_their_stand_ins(protocol):
    loaded = load(pickle.dumps(OrderedDict(a=[1, 2.5]), protocol), {("collections", "OrderedDict"): dict})
    assert (type(loaded), loaded) == (dict, {"a": [1, 2.5]})


def test_other_names_are_refused_and_never_imported():
    with pytest.raises(pickle.UnpicklingError, match=r"this\.s"):
        load(b"cthis\ns\n.")
    assert "this" not in sys.modules


def test_other_names_become_the_unknown_stand_in_if_there_is_one():
    assert isinstance(load(pickle.dumps(Fraction(1, 3)), unknown=Anything), Anything)


def test_persistent_ids_go_to_the_caller():
    assert load(b"Pweights\n.", persistent_load=str.upper) == "WEIGHTS"


def test_long_bytes_can_be_read_by_the_caller():
    file = io.BytesIO(pickle.dumps([b"short", b"x" * 300], 4))
    assert load_pickle(file, {}, read_bytes=lambda size: len(file.read(size))) == [b"short", 300]


def test_reading_stops_at_the_end_of_the_pickle():
    file = io.BytesIO(pickle.dumps(list(range(30_000)), 4) + pickle.dumps("next", 2))
    assert [load_pickle(file, {}), load_pickle(file, {})] == [list(range(30_000)), "next"]


def test_a_file_cannot_change_a_stand_in():
    set_attribute = b"cm\nn\n(N(Vchanged\nI1\ndtb."
    with pytest.raises(pickle.UnpicklingError, match="change a class"):
        load(set_attribute, unknown=Anything)
    assert not hasattr(Anything, "changed")


def test_a_huge_memo_index_costs_nothing():
    assert load(b"K\x07" + pickle.LONG_BINPUT + b"\xff\xff\xff\x7f.") == 7


@settings(max_examples=300)
@given(st.data())
def test_damage_raises_only_unpickling_errors(data):
    whole = bytearray(pickle.dumps({"a": [1, 2.0, b"xyz", Fraction(1, 3)]}, 3))
    with pytest.raises(pickle.UnpicklingError):
        load(whole[: data.draw(st.integers(0, len(whole) - 1))], unknown=Anything)
    whole[data.draw(st.integers(0, len(whole) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(pickle.UnpicklingError):
        load(whole, unknown=Anything)
