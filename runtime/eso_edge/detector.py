"""A bundle, loaded into a back end: `Detector` for one label, and `Detectors` for all that it has."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from eso_edge.backends import MODEL_FILES, default_backend
from eso_edge.backends.onnx import OnnxBackend, OnnxStepBackend
from eso_edge.backends.tflite import TfliteBackend, TfliteStepBackend
from eso_edge.bundle.folder import damaged, read_manifests, read_model, read_second_opinions
from eso_edge.bundle.manifest import Manifest, Overrides
from eso_edge.bundle.streaming import LabelManifest
from eso_edge.console import say, some_of
from eso_edge.core.bouts import find_bouts
from eso_edge.core.calls import Call, find_calls
from eso_edge.core.second_opinion import SecondOpinion
from eso_edge.core.settings import Floats
from eso_edge.core.skipping import Backend
from eso_edge.core.steps import StepNetwork
from eso_edge.core.stream import LabelModel, Result, Stream, StreamGroup
from eso_edge.errors import EsoEdgeError
from eso_edge.scorer import Scorer

if TYPE_CHECKING:
    from eso_edge.backends.teacher import LoadedTeacher

    TeacherOrPath = LoadedTeacher | str | PathLike[str]


class Detector:
    """One label of a bundle, ready to find its calls in files, arrays and streams.

    `label` chooses among several labels, or renames a bundle's only one. `threshold` and `min_windows`
    override the bundle's own. `providers` are ONNX Runtime's execution providers. `teacher` is the file of
    the model that taught the bundle, for a second opinion. Use a detector from one thread at a time. Raises
    `EsoEdgeError` if the bundle is damaged or newer, or if the back end is missing.

    >>> detector = Detector("models/eso", threshold=0.9)
    >>> detector.manifest.label, detector.manifest.rules
    ('whistler', BoutRules(threshold=0.9, min_windows=3))
    """

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        backend: str | None = None,
        label: str | None = None,
        threshold: float | None = None,
        min_windows: int | None = None,
        threads: int = 1,
        providers: Sequence[str] = (),
        teacher: "TeacherOrPath | None" = None,
    ) -> None:
        folder = Path(bundle)
        self.backend = backend or default_backend()
        if self.backend not in MODEL_FILES:
            raise ValueError(f"the back end must be onnx or tflite, not {backend!r}")
        if providers and self.backend != "onnx":
            raise EsoEdgeError(f"{', '.join(providers)}: providers work only with the onnx back end")
        overrides = Overrides(labels=[label or ""], threshold=threshold, min_windows=min_windows)
        manifests = overrides.apply(read_manifests(folder))
        if len(manifests) > 1:
            labels = some_of([manifest.label for manifest in manifests])
            raise EsoEdgeError(
                f"{folder}: has several labels ({labels}); choose one with label=, or load all with Detectors"
            )
        self._network = _load_network(folder, manifests[0], self.backend, threads, providers)
        self._teacher: LoadedTeacher | None = None
        self._opinions: list[SecondOpinion] = []
        if teacher is not None:
            self._opinions = read_second_opinions(folder, manifests[0])
            if not self._opinions:
                raise EsoEdgeError(_no_second_opinion([folder]))
            self._teacher = load_teacher(teacher, threads)
            _require_own_teacher(folder, manifests[0], self._teacher)
        self.manifest = manifests[0].with_second_opinion() if self._teacher else manifests[0]

    def for_label(self, manifest: Manifest) -> "Detector":
        """A detector for another of the bundle's labels, or for other rules, on the same network."""
        other = copy(self)
        other.manifest = manifest.with_second_opinion() if self._teacher else manifest
        return other

    @property
    def model(self) -> LabelModel:
        """The detector as the core takes it."""
        manifest = self.manifest
        return LabelModel(
            settings=manifest.features,
            rules=manifest.rules,
            network=self._network,
            output=manifest.output,
            call_rules=manifest.call_rules,
            second_opinion=self._opinions[manifest.output] if self._opinions else None,
            teacher=self._teacher,
        )

    def network(self, images: Floats) -> Floats:
        """The probability of each image, from a model that scores whole windows."""
        if isinstance(self._network, StepNetwork):
            raise ValueError("a streaming model takes no images of windows")
        return self._network(images)

    def stream(self, rate_hz: int, *, bits: int | None = None, bouts_only: bool = False) -> Stream:
        """Start a stream of audio at this rate.

        `bits` is the source's integer depth, where the arrays' type does not show it: 24-bit audio
        in int32, or 16-bit audio as floats. It decides how faint a signal counts as dead.

        `bouts_only` finds the same bouts faster. It skips the windows that cannot
        belong to one, and their probabilities are NaN. A streaming model skips none, but
        waits until it has three seconds to score.
        """
        return Stream(self.model, _whole_hz(rate_hz), bits, bouts_only)

    def detect(
        self, samples: NDArray[Any], rate_hz: int, *, bits: int | None = None, bouts_only: bool = False
    ) -> Result:
        """Score a whole recording that is already in memory.

        >>> result = Detector("models/eso").detect(samples, rate_hz)
        >>> len(result.probabilities), len(result.bouts)
        (59, 3)
        """
        stream = self.stream(rate_hz, bits=bits, bouts_only=bouts_only)
        return Result.join([stream.push(samples), stream.end()])

    def detect_file(
        self, path: str | PathLike[str], *, channel: int | None = None, bouts_only: bool = False
    ) -> Result:
        """Score a recording as `replay` does, without holding its audio in memory.

        `channel` counts from 1; by default the channels are averaged. Raises `EsoEdgeError` unless
        the whole file decodes.

        >>> result = Detector("models/eso").detect_file("recording.wav")
        >>> [(bout.start_s, bout.end_s) for bout in result.bouts]
        [(26.0, 33.0), (40.0, 45.0), (49.0, 55.0)]
        """
        return _detect_file([self], Path(path), channel, bouts_only)[0]


class Detectors(Mapping[str, Detector]):
    """The labels of a bundle, all scored in one pass. It maps each label to its `Detector`.

    `labels` chooses some of them. `threshold` is one number for all, or a number for each of some labels.
    The other arguments are those of `Detector`.

    >>> from eso_edge import Detectors
    >>> detectors = Detectors("birds/eso", threshold={"piper": 0.9})
    >>> for label, result in detectors.detect_file("recording.wav").items():
    ...     print(label, len(result.calls))
    whistler 3
    hooter 1
    piper 1
    """

    def __init__(
        self,
        bundle: str | PathLike[str],
        *,
        backend: str | None = None,
        labels: Sequence[str] = (),
        threshold: float | Mapping[str, float] | None = None,
        min_windows: int | None = None,
        threads: int = 1,
        providers: Sequence[str] = (),
        teacher: "TeacherOrPath | None" = None,
    ) -> None:
        overrides = Overrides(
            labels=[labels] if isinstance(labels, str) else labels,
            threshold=None if isinstance(threshold, Mapping) else threshold,
            thresholds=threshold if isinstance(threshold, Mapping) else {},
            min_windows=min_windows,
        )
        manifests = overrides.apply(read_manifests(Path(bundle)))
        first = Detector(
            bundle,
            label=manifests[0].label,
            backend=backend,
            threads=threads,
            providers=providers,
            teacher=teacher,
        )
        self._by_label = {manifest.label: first.for_label(manifest) for manifest in manifests}

    def __getitem__(self, label: str) -> Detector:
        return self._by_label[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_label)

    def __len__(self) -> int:
        return len(self._by_label)

    def stream(self, rate_hz: int, *, bits: int | None = None) -> StreamGroup:
        """Start a stream whose methods give a list of results, in the order of the labels."""
        return StreamGroup([detector.model for detector in self.values()], _whole_hz(rate_hz), bits)

    def detect(self, samples: NDArray[Any], rate_hz: int, *, bits: int | None = None) -> dict[str, Result]:
        """Score a whole recording that is already in memory."""
        streams = self.stream(rate_hz, bits=bits)
        parts = zip(self, streams.push(samples), streams.end(), strict=True)
        return {label: Result.join([pushed, rest]) for label, pushed, rest in parts}

    def detect_file(self, path: str | PathLike[str], *, channel: int | None = None) -> dict[str, Result]:
        """Score a recording as `replay` does, without holding its audio in memory."""
        results = _detect_file(list(self.values()), Path(path), channel, bouts_only=False)
        return dict(zip(self, results, strict=True))


def detectors_for(
    bundles: Sequence[Path], manifests: Sequence[Manifest], teacher: Path | None = None, **options: Any
) -> list[Detector]:
    """A detector for each of these labels of these bundles. Each bundle, and the teacher, is loaded once.

    The teacher serves the manifests that use one. `options` are those of `Detector`.
    """
    loaded_teacher = teacher and load_teacher(teacher, options.get("threads", 1))
    by_id: dict[str, Detector] = {}
    wanted_ids = {manifest.network_id for manifest in manifests}
    for bundle in bundles:
        alone = read_manifests(bundle)
        for own in (alone, [manifest.with_second_opinion() for manifest in alone]):
            ids = {manifest.network_id for manifest in own}
            if ids & (wanted_ids - by_id.keys()):
                own_teacher = loaded_teacher if own[0].uses_teacher else None
                by_id |= dict.fromkeys(
                    ids, Detector(bundle, label=own[0].label, teacher=own_teacher, **options)
                )
    if not by_id.keys() >= wanted_ids:
        raise EsoEdgeError(f"{some_of(bundles)}: another model is there now than this run started with")
    return [by_id[manifest.network_id].for_label(manifest) for manifest in manifests]


def asking_teacher(bundles: Sequence[Path], manifests: Sequence[Manifest]) -> list[Manifest]:
    """These models of these bundles, each with a second opinion if it holds the classifier for one."""
    asking = [manifest.with_second_opinion() for manifest in manifests]
    alone = [manifest.model_id for manifest in asking if not manifest.uses_teacher]
    if len(alone) == len(asking):
        raise EsoEdgeError(_no_second_opinion(bundles))
    if alone:
        say(f"{some_of(alone)}: has no classifier for a second opinion, and runs without the teacher")
    return asking


def load_teacher(teacher: "TeacherOrPath", threads: int = 1) -> "LoadedTeacher":
    from eso_edge.backends.teacher import LoadedTeacher  # Without a teacher, none of its code is loaded.

    return teacher if isinstance(teacher, LoadedTeacher) else LoadedTeacher(teacher, threads)


def _no_second_opinion(bundles: Sequence[Path]) -> str:
    return f"{some_of(bundles)}: holds no classifier for a second opinion; train it with --teacher"


def _require_own_teacher(folder: Path, manifest: Manifest, teacher: "LoadedTeacher") -> None:
    assert isinstance(manifest, LabelManifest) and manifest.bundle.teacher
    own = manifest.bundle.teacher
    if own.checksum != teacher.checksum:
        raise EsoEdgeError(
            f"{teacher.path}: is not the file that taught {folder}, which was {own.name} with the checksum "
            f"{own.checksum}; this one has {teacher.checksum}"
        )


def calls_in(steps: Floats, manifest: Manifest) -> list[Call]:
    """The calls of a whole recording, from the scores of its steps. A model of windows has none."""
    if manifest.call_rules is None:
        return []
    return find_calls(steps, manifest.call_rules, manifest.rules.threshold, manifest.features.steps_per_s)


def _whole_hz(rate_hz: int) -> int:
    if rate_hz != int(rate_hz):
        raise ValueError(f"the sample rate must be a whole number of hertz, not {rate_hz}")
    return int(rate_hz)


def _detect_file(
    detectors: Sequence[Detector], path: Path, channel: int | None, bouts_only: bool
) -> list[Result]:
    scores = Scorer(detectors, bouts_only).score_file(path, channel)
    results = []
    for index, detector in enumerate(detectors):
        manifest = detector.manifest
        probabilities = scores.probabilities[index]
        result = Result(
            start_s=np.arange(len(probabilities), dtype=np.float64),
            probabilities=probabilities,
            dead=scores.dead[index],
            bouts=tuple(find_bouts(probabilities.tolist(), manifest.rules, manifest.features.window_s)),
            dead_seconds=tuple(map(float, scores.dead_seconds)),
            calls=tuple(calls_in(scores.steps[index], manifest)),
            steps=scores.steps[index],
            checked_seconds=tuple(map(float, scores.checked_seconds[index])),
        )
        results.append(result)
    return results


def _load_network(
    folder: Path, manifest: Manifest, backend: str, threads: int, providers: Sequence[str]
) -> Backend | StepNetwork:
    model = read_model(folder, manifest, backend)
    path = folder / MODEL_FILES[backend]
    features = manifest.features
    loaded: OnnxBackend | TfliteBackend | OnnxStepBackend | TfliteStepBackend
    try:
        if backend == "onnx":
            loaded = (OnnxStepBackend if features.steps else OnnxBackend)(model, threads, providers)
        elif features.steps:
            loaded = TfliteStepBackend(model, threads, features.frames_per_s)
        else:
            loaded = TfliteBackend(model, threads)
    except ValueError as error:
        raise EsoEdgeError(f"{path}: the back end cannot load it ({error})") from error

    if isinstance(loaded, OnnxBackend | TfliteBackend):
        if loaded.input_shapes != [features.input_shape]:
            raise damaged(path, "its input does not fit the features")
        return loaded
    assert isinstance(manifest, LabelManifest)
    if len(loaded.input_shapes) != 2 or len(features.rows) not in loaded.input_shapes[0]:
        raise damaged(path, "its input does not fit the features")
    network = StepNetwork.at_rest(loaded, loaded.input_shapes[1], features)
    if network.label_count != len(manifest.bundle.labels):
        raise damaged(path, f"it scores {network.label_count} labels, and its manifest names another number")
    return network
