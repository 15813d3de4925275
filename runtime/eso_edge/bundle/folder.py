"""Read and write a bundle's folder."""

import io
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import yaml

from eso_edge.backends import MODEL_FILES
from eso_edge.bundle.manifest import FORMAT_VERSION, Manifest, checksum, features_checksum
from eso_edge.bundle.streaming import STREAMING_FORMAT, LabelManifest, StreamingManifest
from eso_edge.console import some_of
from eso_edge.core.second_opinion import SecondOpinion
from eso_edge.errors import EsoEdgeError
from eso_edge.files.schema import build, read_yaml

MANIFEST_FILE = "model.yaml"
SECOND_OPINION_FILE = "second_opinion.npy"
MAX_MODEL_BYTES = 512 << 20


def is_bundle(folder: Path) -> bool:
    return (folder / MANIFEST_FILE).is_file()


def bundles_in(folder: Path) -> list[Path]:
    """The bundles directly inside a folder, by name."""
    found = (manifest.parent for manifest in folder.glob(f"*/{MANIFEST_FILE}"))
    return sorted(bundle for bundle in found if not bundle.name.startswith("."))


def find_bundles(path: Path) -> list[Path]:
    """The bundle at `path`, or those directly inside it: the baseline, ESO's model, then any others."""
    if is_bundle(path):
        return [path]
    bundles = bundles_in(path)
    if not bundles:
        raise _not_a_bundle(path)
    return sorted(bundles, key=lambda bundle: (bundle.name != "baseline", bundle.name != "eso"))


def find_bundles_of_trainings(path: Path) -> list[Path]:
    """As `find_bundles`, and of each folder of bundles inside `path`, the one to deploy."""
    if is_bundle(path):
        return [path]
    trained = [folder / "eso" for folder in sorted(path.glob("[!.]*/")) if is_bundle(folder / "eso")]
    if trained and not bundles_in(path):
        return trained
    return find_bundles(path) + trained


def _not_a_bundle(folder: Path) -> EsoEdgeError:
    cause = "no such bundle"
    if folder.exists():
        cause = f"is not a bundle, as it has no {MANIFEST_FILE}"
    hint = "`eso-edge train` and `eso-edge export` make bundles"
    if inside := bundles_in(folder):
        hint = f"did you mean {' or '.join(map(str, inside))}?"
    return EsoEdgeError(f"{folder}: {cause}; {hint}")


def damaged(path: Path, cause: str) -> EsoEdgeError:
    return EsoEdgeError(f"{path}: the bundle is damaged ({cause}); copy or export it again")


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a bundle that has one label."""
    manifests = read_manifests(folder)
    if len(manifests) > 1:
        labels = some_of([manifest.label for manifest in manifests])
        raise EsoEdgeError(f"{folder}: has several labels ({labels}); choose one")
    return manifests[0]


def read_manifests(folder: Path) -> list[Manifest]:
    """A manifest for each of the bundle's labels."""
    path = folder / MANIFEST_FILE
    if not is_bundle(folder):
        raise _not_a_bundle(folder)
    content = read_yaml(path)
    version = _format_version(content)
    if not version:
        raise damaged(path, "it has no format version")
    if version > FORMAT_VERSION:
        raise EsoEdgeError(
            f"{path}: has format version {version}, newer than the {FORMAT_VERSION} that this "
            "eso-edge reads; upgrade eso-edge"
        )
    if version < STREAMING_FORMAT:
        manifests = [build(Manifest, content, path)]
    else:
        manifests = build(StreamingManifest, content, path).by_label()
    if features_checksum(manifests[0].features) != manifests[0].checksums.features:
        raise damaged(path, "its features are not those that were exported")
    return manifests


def read_checked_manifests(folder: Path) -> list[Manifest]:
    """The manifests of a bundle whose model files are all intact."""
    manifests = read_manifests(folder)
    for backend in MODEL_FILES:
        read_model(folder, manifests[0], backend)
    read_second_opinions(folder, manifests[0])
    return manifests


def _format_version(content: object) -> int | None:
    if not isinstance(content, dict):
        return None
    text = content.get("format_version")
    if isinstance(text, str) and re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    return None


def read_model(folder: Path, manifest: Manifest, backend: str) -> bytes:
    return _read_checked(folder / MODEL_FILES[backend], getattr(manifest.checksums, backend))


def second_opinions_to_bytes(opinions: Sequence[SecondOpinion]) -> bytes:
    """A `.npy` file with a row for each label: `bias`, `student_weight`, `candidate_above`, `weights`."""
    rows = [[each.bias, each.student_weight, each.candidate_above, *each.weights] for each in opinions]
    file = io.BytesIO()
    np.save(file, np.array(rows, "<f8"), allow_pickle=False)
    return file.getvalue()


def read_second_opinions(folder: Path, manifest: Manifest) -> list[SecondOpinion]:
    """One for each of the bundle's labels, or none."""
    if not isinstance(manifest, LabelManifest) or not manifest.checksums.second_opinion:
        return []
    path = folder / SECOND_OPINION_FILE
    content = _read_checked(path, manifest.checksums.second_opinion)
    try:
        rows = np.load(io.BytesIO(content), allow_pickle=False).reshape(len(manifest.bundle.labels), -1)
        return [SecondOpinion(row[3:].astype(np.float32), *row[:3].tolist()) for row in rows]
    except (ValueError, TypeError, EOFError, AttributeError) as error:
        raise damaged(path, "it has no classifier for each label") from error


def _read_checked(path: Path, expected_checksum: str) -> bytes:
    if not path.is_file():
        raise damaged(path, "the file is missing")
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise EsoEdgeError(f"{path}: is larger than the limit of {MAX_MODEL_BYTES >> 20} MiB")
    model = path.read_bytes()
    if checksum(model) != expected_checksum:
        raise damaged(path, "the file does not match its checksum")
    return model


def write_bundle(folder: Path, manifest: Manifest | StreamingManifest, models: dict[str, bytes]) -> None:
    """Fill an empty folder. `models` has the model file's content for each back end."""
    for backend, model in models.items():
        (folder / MODEL_FILES[backend]).write_bytes(model)
    # Without the keys that are not set, a release that does not know them can still open the bundle.
    content = asdict(
        manifest, dict_factory=lambda items: {key: each for key, each in items if each is not None}
    )
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    (folder / MANIFEST_FILE).write_text(text, encoding="utf-8")
