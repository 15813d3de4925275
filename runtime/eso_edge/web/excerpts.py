"""The routes that give a bout as sound and as a picture: its whole clip, or an excerpt around it."""

from collections.abc import Callable
from functools import lru_cache
from http import HTTPStatus
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile
from flask import Flask, Response, abort, send_file, url_for

from eso_edge.core.settings import FeatureSettings
from eso_edge.store.bout_audio import BoutAudio, MissingAudioError, read_bout_audio
from eso_edge.store.clips import CLIP_NAME
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.records import StudyBout
from eso_edge.store.study import Study
from eso_edge.web.pictures import Picture, linear_bands, linear_ticks
from eso_edge.web.spectrogram import linear_spectrogram_png, spectrogram_png

CONTEXT_S = 2.0
MAX_EXCERPT_S = 60.0
_PEAK_LEVEL = 0.7
_MAX_GAIN = 100
_MEDIA_TYPES = {".wav": "audio/wav", ".flac": "audio/flac"}


def excerpt_picture(bout_id: str, bout_s: float, features: FeatureSettings | None) -> Picture:
    """Call while a request is handled. It opens no file, since silence fills in what a recording lacks."""
    return Picture(
        url=url_for("excerpt_spectrogram", bout_id=bout_id),
        duration_s=_excerpt_s(bout_s),
        bout_start_s=CONTEXT_S,
        bout_s=bout_s,
        bands=linear_bands(features),
        ticks=linear_ticks(features),
    )


def add_excerpt_routes(
    app: Flask,
    find_bout: Callable[[str], StudyBout | None],
    features_of: Callable[[StudyBout], FeatureSettings | None],
) -> None:
    def find(bout_id: str) -> tuple[StudyBout, BoutAudio]:
        bout = find_bout(bout_id)
        if bout is None:
            abort(HTTPStatus.NOT_FOUND, "There is no such bout.")
        try:
            return bout, _read_excerpt(bout)
        except MissingAudioError as error:
            abort(HTTPStatus.NOT_FOUND, str(error))

    @app.get("/excerpts/<bout_id>.wav")
    def excerpt_sound(bout_id: str) -> Response:
        _bout, audio = find(bout_id)
        wav = BytesIO()
        soundfile.write(wav, audio.samples, audio.rate_hz, "PCM_16", format="WAV")
        wav.seek(0)
        return send_file(wav, "audio/wav")

    @app.get("/excerpts/<bout_id>.png")
    def excerpt_spectrogram(bout_id: str) -> Response:
        bout, audio = find(bout_id)
        png = linear_spectrogram_png(audio.samples, audio.rate_hz, features_of(bout))
        return Response(png, mimetype="image/png")


def _excerpt_s(bout_s: float) -> float:
    return round(min(MAX_EXCERPT_S, bout_s + 2 * CONTEXT_S), 3)


@lru_cache(maxsize=2)  # The sound and the picture are asked for one after the other.
def _read_excerpt(bout: StudyBout) -> BoutAudio:
    """Padded to its full length, and made loud enough to hear on a laptop."""
    audio = read_bout_audio(bout, CONTEXT_S, MAX_EXCERPT_S)
    samples = np.zeros(round(_excerpt_s(bout.duration_s) * audio.rate_hz), np.float32)
    start = max(0, round((CONTEXT_S - audio.bout_start_s) * audio.rate_hz))
    heard = audio.samples[: len(samples) - start]
    if len(heard):
        heard = heard - heard.mean()
        peak = max(float(np.abs(heard).max()), _PEAK_LEVEL / _MAX_GAIN)
        samples[start : start + len(heard)] = heard * (_PEAK_LEVEL / peak)
    return BoutAudio(samples=samples, rate_hz=audio.rate_hz, bout_start_s=CONTEXT_S)


def add_clip_routes(app: Flask, data_dir: Path) -> None:
    @app.get("/clips/<path:name>")
    def clip(name: str) -> Response:
        path = _find_clip(data_dir, name)
        return send_file(path, _MEDIA_TYPES[path.suffix])

    @app.get("/spectrograms/<model>/<path:name>.png")
    def spectrogram(model: str, name: str) -> Response:
        path = _find_clip(data_dir, name)
        with Study([data_dir]) as study:
            found = study.models().get(model)
        features = found.features if found else None
        if features is None:
            abort(HTTPStatus.NOT_FOUND, "There is no such model.")
        headers = {"Cache-Control": "private, max-age=86400"}
        return Response(spectrogram_png(path, features), headers=headers, mimetype="image/png")


def _find_clip(data_dir: Path, name: str) -> Path:
    """The clip's file. A name that is not a clip's, or a link that leads out of the folder, is refused."""
    folder = (data_dir / CLIPS_FOLDER).resolve()
    path = folder / name
    if not (CLIP_NAME.fullmatch(name) and path.resolve().is_relative_to(folder) and path.is_file()):
        abort(HTTPStatus.NOT_FOUND, "There is no such clip; it may have been deleted to make room.")
    return path
