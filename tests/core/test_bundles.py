import shutil
import subprocess
import sys

import pytest

from eso_edge import Detector, EsoEdgeError
from eso_edge.bundle.folder import read_manifest
from eso_edge.cli.commands import COMMANDS


@pytest.fixture
def bundle(example_models, tmp_path):
    return shutil.copytree(example_models / "eso", tmp_path / "eso")


def edit(bundle, old, new):
    path = bundle / "model.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("backend", ["onnx", "tflite"])
def test_one_changed_bit_in_a_model_is_refused_by_name(bundle, backend):
    path = bundle / f"model.{backend}"
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(EsoEdgeError, match=rf"model\.{backend}: the bundle is damaged"):
        Detector(bundle, backend=backend)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version: 1", "format_version: 4\nnew_key: 1", "format version 4, newer"),
        ("format_version: 1", "", "damaged"),
        ("f_max_hz: 5000.0", "f_max_hz: 4000.0", "damaged"),
        ("threshold: 0.8", "threshold: 80", "threshold must be from 0 to 1"),
        ("threshold:", "treshold:", "did you mean threshold"),
        ("label: whistler", "label: !!python/object/apply:os.getcwd []", "label: needs a single value"),
        ("label: whistler", "label: " + "[" * 5000, "nested too deeply"),
        ("label: whistler", "label: a\nlabel: b", "label is set twice"),
    ],
    ids=range(8),
)
def test_a_bad_manifest_is_refused_by_name(bundle, old, new, message):
    edit(bundle, old, new)
    with pytest.raises(EsoEdgeError, match=rf"model\.yaml.*{message}"):
        Detector(bundle)


def test_the_label_and_rules_may_be_edited_or_overridden(bundle):
    original = read_manifest(bundle)
    overridden = Detector(bundle, threshold=0.5, min_windows=2, label="no").manifest
    edit(bundle, "threshold: 0.8", "threshold: 0.5")
    edit(bundle, "min_windows: 3", "min_windows: 2")
    edit(bundle, "label: whistler", "label: no")
    assert read_manifest(bundle) == overridden
    assert overridden.network_id == original.network_id
    assert overridden.model_id == f"{original.network_id}-0.5x2"


def test_a_folder_of_bundles_is_no_bundle(example_models):
    with pytest.raises(EsoEdgeError, match=r"did you mean .*baseline or .*eso"):
        Detector(example_models)


def test_format_1_keeps_its_checksum_and_identity(example_models):
    # Bundles in the field stop opening if these change for the same run.
    manifest = read_manifest(example_models / "eso")
    assert (manifest.checksums.features, manifest.network_id) == ("a994ca06", "eso-942b79d8")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_loads_no_numpy(command):
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "eso_edge", *command.split(), "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "eso_edge.cli.main" in imports.stderr
    assert "numpy" not in imports.stderr
