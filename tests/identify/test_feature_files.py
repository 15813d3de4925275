import os
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eso_edge.errors import EsoEdgeError
from eso_edge_identify import load_features

NAMES = np.array(["a.jpg", "baleia é.jpg", "long" * 30 + ".jpg"])
MATRIX = np.random.default_rng(0).normal(size=(3, 99)).astype(np.float32)


def save_pickled(path, data):
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": ()})
        file.write(data)


def as_numpy(version, protocol):
    def save(path):
        data = pickle.dumps(np.array(dict(zip(NAMES, MATRIX, strict=True))), protocol)
        save_pickled(path, data.replace(b"numpy._core", b"numpy.core") if version == 1 else data)

    return save


def as_dict(convert):
    return lambda path: np.save(path, {str(n): convert(v) for n, v in zip(NAMES, MATRIX, strict=True)})


def as_npz(save=np.savez, **arrays):
    def write(path):
        with path.open("wb") as file:
            save(file, **arrays)

    return write


FORMS = {
    "pyseter, numpy 1": as_numpy(1, 3),
    "pyseter, numpy 2": as_numpy(2, 4),
    "float64": as_dict(np.float64),
    "big-endian": as_dict(lambda vector: vector.astype(">f4")),
    "lists": as_dict(np.ndarray.tolist),
    "lists of scalars": as_dict(list),
    "batches of one": as_dict(lambda vector: vector[None]),
    "npz": as_npz(names=NAMES, features=MATRIX, species=NAMES[::-1]),
    "npz, other keys": as_npz(np.savez_compressed, x=np.asfortranarray(MATRIX), files=NAMES),
    "npz, names from pandas": as_npz(names=NAMES.astype(object), features=MATRIX),
    "npz, names as bytes": as_npz(names=np.char.encode(NAMES, "utf-8"), features=MATRIX),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_features(form, tmp_path):
    FORMS[form](tmp_path / "f.npy")
    features = load_features(tmp_path / "f.npy")
    assert features.names == NAMES.tolist()
    np.testing.assert_allclose(features.vectors, MATRIX / np.linalg.norm(MATRIX, axis=1)[:, None], atol=1e-7)


def test_code_in_a_feature_file_does_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "f.npy", {"a.jpg": MakesFolder()})
    np.savez(tmp_path / "f.npz", names=np.array([MakesFolder()]), features=MATRIX[:1])
    for name in "f.npy", "f.npz":
        with pytest.raises(EsoEdgeError, match=rf"{name}.*mkdir.*not allowed"):
            load_features(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": [1, 2], "b": [0, 0], "c": [0.0, -0.0]}, "zero vectors: b, c"),
        ({"a": [1, np.nan], "b": [1, 2], "c": [np.inf, 1]}, "NaN or infinite values: a, c"),
        ({"a": [1], "b": [1, 2], "c": [3, 4]}, r"have 2 numbers, but these differ: a \(1\)"),
        ({"a": [1], "b": "text", "c": np.ones((2, 2)), "d": [], "e": [[1]]}, "numbers: b, c, d, e"),
        ({"a": [1], "a ": [2]}, "duplicate names: a"),
        ({7: [1]}, "names must be text"),
        ({"a": np.ones(1, complex)}, "neither numbers nor text"),
        ({"a": np.ones(65_537, np.int8)}, "limit is 65536"),
        ({}, "holds no images"),
        (MATRIX, "not a dict from image name to vector"),
    ],
)
def test_faulty_features_are_named(content, message, tmp_path):
    np.save(tmp_path / "f.npy", content)
    with pytest.raises(EsoEdgeError, match=f"f.npy: .*{message}"):
        load_features(tmp_path / "f.npy")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"names": ["a", "b", "a"], "features": MATRIX}, "duplicate names: a"),
        ({"names": ["a", "b"], "features": MATRIX}, "2 names for 3 vectors"),
        ({"names": [1, 2, 3], "features": MATRIX}, "names as text"),
        ({"features": MATRIX}, "not names and a matrix"),
    ],
)
def test_faulty_archives_are_explained(arrays, message, tmp_path):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(EsoEdgeError, match=f"f.npz: .*{message}"):
        load_features(tmp_path / "f.npz")


def test_a_header_that_claims_terabytes_is_refused(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**9, 5504)}
    with (tmp_path / "f.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(EsoEdgeError, match="not a dict"):
        load_features(tmp_path / "f.npy")
    np.savez(tmp_path / "f.npz", names=NAMES)
    with zipfile.ZipFile(tmp_path / "f.npz", "a") as archive:
        archive.write(tmp_path / "f.npy", "features.npy")
    with pytest.raises(EsoEdgeError, match="GB of memory"):
        load_features(tmp_path / "f.npz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["pyseter, numpy 1", "pyseter, numpy 2", "npz, other keys"])
@settings(max_examples=150)
@given(data=st.data())
def test_damaged_files_give_one_line(form, data, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "damaged.npy"
    FORMS[form](path)
    content = bytearray(path.read_bytes())
    path.write_bytes(content[: data.draw(st.integers(0, len(content) - 1))])
    with pytest.raises(EsoEdgeError, match=r"damaged\.npy: [^\n]+$"):
        load_features(path)
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content)
    try:
        assert np.isfinite(load_features(path).vectors).all()
    except EsoEdgeError as error:
        assert "damaged.npy" in str(error)
