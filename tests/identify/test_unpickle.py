import contextlib
import pickle
import sys
import tracemalloc
from collections import OrderedDict
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge.files.pickles import InertObject, load_pickle


def load(data, stand_ins=None, **options):
    return load_pickle(data, stand_ins or {}, **options)


@pytest.mark.parametrize("protocol", range(2, 6))
def test_names_resolve_to_their_stand_ins(protocol):
    loaded = load(pickle.dumps(OrderedDict(a=[1, 2.5]), protocol), {("collections", "OrderedDict"): dict})
    assert (type(loaded), loaded) == (dict, {"a": [1, 2.5]})


def test_other_names_are_refused_and_never_imported():
    with pytest.raises(pickle.UnpicklingError, match=r"this\.s"):
        load(b"cthis\ns\n.")
    assert "this" not in sys.modules


def test_other_names_become_the_unknown_stand_in_if_there_is_one():
    assert isinstance(load(pickle.dumps(Fraction(1, 3)), allow_unknown_names=True), InertObject)


def test_persistent_ids_go_to_the_caller():
    assert load(b"Pweights\n.", persistent_load=str.upper) == "WEIGHTS"


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_long_bytes_are_views_of_the_content(protocol):
    long_bytes = bytes(range(256)) * 300
    content = pickle.dumps([b"short", long_bytes, b"x" * 300, long_bytes], protocol)
    loaded = load(content)
    assert loaded == [b"short", long_bytes, b"x" * 300, long_bytes]
    assert loaded[1].obj is content


def test_reading_stops_at_the_end_of_the_pickle():
    assert load(pickle.dumps(list(range(30_000)), 4) + b"anything") == list(range(30_000))


def test_a_file_cannot_change_a_stand_in():
    def stand_in():
        pass

    set_attribute = b"cm\nn\n(N(Vchanged\nI1\ndtb."
    with pytest.raises(pickle.UnpicklingError, match="change a class"):
        load(set_attribute, {("m", "n"): stand_in})
    with pytest.raises(pickle.UnpicklingError):
        load(set_attribute, allow_unknown_names=True)
    assert not hasattr(stand_in, "changed")
    assert not hasattr(InertObject, "changed")


@pytest.mark.parametrize(
    "opcode",
    [
        pickle.LONG_BINPUT + b"\xff\xff\xff\x7f",
        pickle.PUT + b"2000000000\n",
        pickle.BYTEARRAY8 + (1 << 34).to_bytes(8, "little"),
        pickle.BINBYTES8 + (1 << 34).to_bytes(8, "little"),
        pickle.EXT1 + b"\x01",
        pickle.NEXT_BUFFER,
    ],
)
def test_false_sizes_and_outside_references_are_refused_without_taking_memory(opcode):
    tracemalloc.start()
    try:
        with pytest.raises(pickle.UnpicklingError):
            load(b"K\x07" + opcode + b".")
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1e6


@pytest.mark.parametrize("frame_size", [0, 3, 1 << 40])
def test_a_damaged_frame_size_changes_nothing(frame_size):
    content = bytearray(pickle.dumps(["some text", 1.5], 4))
    content[3:11] = frame_size.to_bytes(8, "little")
    assert load(bytes(content)) == ["some text", 1.5]


@settings(max_examples=300)
@given(st.data())
def test_damage_raises_only_unpickling_errors(data):
    whole = bytearray(pickle.dumps({"a": [1, 2.0, b"xyz", Fraction(1, 3)]}, 3))
    with pytest.raises(pickle.UnpicklingError):
        load(bytes(whole[: data.draw(st.integers(0, len(whole) - 1))]), allow_unknown_names=True)
    whole[data.draw(st.integers(0, len(whole) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(pickle.UnpicklingError):
        load(bytes(whole), allow_unknown_names=True)
