"""The routes that give a bout as sound and as a picture: its whole clip, or an excerpt around it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from http import HTTPStatus
from io import BytesIO
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import soundfile
from flask import Flask, Response, abort, request, send_file, url_for

from eso_edge.core.mel import heard_range_hz
from eso_edge.core.settings import MAX_RATE_HZ, FeatureSettings
from eso_edge.numbers import parse_number
from eso_edge.store.bout_audio import BoutAudio, MissingAudioError, read_bout_audio
from eso_edge.store.clips import CLIP_NAME
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.records import StudyBout
from eso_edge.store.study import Study
from eso_edge.web.pictures import Band, Picture, linear_bands, linear_ticks, usual_band_hz
from eso_edge.web.spectrogram import linear_spectrogram_png, shifted_band, spectrogram_png

CONTEXT_S = 2.0
MAX_CONTEXT_S = 30
MAX_EXCERPT_S = 60.0
MIN_BAND_HZ = 50
_MIN_EXCERPT_S = 0.1
_MAX_SLOWING = 20
_MAX_CONTRAST = 8
_MIN_RATE_FOR_BROWSERS_HZ = 8000
_PEAK_LEVEL = 0.7
_MAX_GAIN = 100
_MEDIA_TYPES = {".wav": "audio/wav", ".flac": "audio/flac"}


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """Some seconds of a bout and its surroundings, and how to show and play them."""

    bout_id: str
    bout_s: float
    from_s: float
    """Where it starts, counted from the bout's start."""
    duration_s: float
    shown_hz: Band
    heard_hz: Band | None = None
    """The label's own frequencies, which set the shades. Otherwise all that the model hears does."""
    contrast: float = 1.0
    slowed: float = 1.0
    is_small: bool = False

    def picture(self, features: FeatureSettings | None) -> Picture:
        """Call while a request is handled. It opens no file: silence fills in what a recording lacks."""
        low_hz, high_hz = self.shown_hz
        shading = {"low": low_hz, "high": high_hz, "contrast": self.contrast, "small": int(self.is_small)}
        if self.heard_hz:
            shading |= {"heard_low": self.heard_hz[0], "heard_high": self.heard_hz[1]}
        return Picture(
            url=self._url("excerpt_spectrogram", shading),
            duration_s=self.duration_s,
            bout_start_s=-self.from_s,
            bout_s=self.bout_s,
            bands=linear_bands(features, self.shown_hz),
            ticks=linear_ticks(self.shown_hz),
        )

    @property
    def sound_url(self) -> str:
        return self._url("excerpt_sound", {"slowed": self.slowed})

    def _url(self, route: str, numbers: dict[str, float]) -> str:
        numbers = {"from": self.from_s, "seconds": self.duration_s, **numbers}
        query = urlencode({name: round(number, 3) for name, number in numbers.items()})
        return f"{url_for(route, bout_id=self.bout_id)}?{query}"


def excerpt_picture(bout_id: str, bout_s: float, features: FeatureSettings | None) -> Picture:
    """That of the excerpt which the routes give when they are told no more than the bout."""
    excerpt = Excerpt(
        bout_id=bout_id,
        bout_s=bout_s,
        from_s=-CONTEXT_S,
        duration_s=_usual_length_s(bout_s),
        shown_hz=usual_band_hz(features),
    )
    return excerpt.picture(features)


def add_excerpt_routes(
    app: Flask,
    find_bout: Callable[[str], StudyBout | None],
    features_of: Callable[[StudyBout], FeatureSettings | None],
) -> None:
    def find(bout_id: str) -> tuple[StudyBout, BoutAudio]:
        bout = find_bout(bout_id)
        if bout is None:
            abort(HTTPStatus.NOT_FOUND, "There is no such bout.")
        from_s = asked_number("from", -CONTEXT_S, -MAX_CONTEXT_S, bout.duration_s)
        usual_s = _usual_length_s(bout.duration_s)
        duration_s = asked_number("seconds", usual_s, _MIN_EXCERPT_S, MAX_EXCERPT_S + 2 * MAX_CONTEXT_S)
        try:
            return bout, _read_excerpt(bout, from_s, duration_s)
        except MissingAudioError as error:
            abort(HTTPStatus.NOT_FOUND, str(error))

    @app.get("/excerpts/<bout_id>.wav")
    def excerpt_sound(bout_id: str) -> Response:
        _bout, audio = find(bout_id)
        # The same samples at a lower rate are slower and deeper, which makes a bat audible.
        rate_hz = round(audio.rate_hz / asked_number("slowed", 1, 1, _MAX_SLOWING))
        samples = audio.samples
        if rate_hz < _MIN_RATE_FOR_BROWSERS_HZ:
            samples = shifted_band(samples, rate_hz, (0, _MIN_RATE_FOR_BROWSERS_HZ / 2))
            rate_hz = _MIN_RATE_FOR_BROWSERS_HZ
        wav = BytesIO()
        soundfile.write(wav, samples, rate_hz, "PCM_16", format="WAV")
        wav.seek(0)
        return send_file(wav, "audio/wav")

    @app.get("/excerpts/<bout_id>.png")
    def excerpt_spectrogram(bout_id: str) -> Response:
        bout, audio = find(bout_id)
        features = features_of(bout)
        high_hz = asked_number("high", usual_band_hz(features)[1], MIN_BAND_HZ, MAX_RATE_HZ / 2)
        heard_low_hz, heard_high_hz = heard_range_hz(features) if features else (0, high_hz)
        png = linear_spectrogram_png(
            audio,
            shown_hz=(asked_number("low", 0, 0, high_hz - MIN_BAND_HZ), high_hz),
            heard_hz=(
                asked_number("heard_low", heard_low_hz, 0, MAX_RATE_HZ),
                asked_number("heard_high", heard_high_hz, 0, MAX_RATE_HZ),
            ),
            contrast=asked_number("contrast", 1, 1 / _MAX_CONTRAST, _MAX_CONTRAST),
            is_small=request.args.get("small") == "1",
        )
        return Response(png, mimetype="image/png")


def asked_number(name: str, default: float, least: float, most: float) -> float:
    """A number in the address of the request that is being handled."""
    if not request.args.get(name):
        return default
    number = parse_number(request.args[name], decimal_comma=True)
    if number is None or not least <= number <= most:
        abort(HTTPStatus.BAD_REQUEST, f"{name} must be a number from {least:g} to {most:g}")
    return number


def _usual_length_s(bout_s: float) -> float:
    return round(min(MAX_EXCERPT_S, bout_s + 2 * CONTEXT_S), 3)


@lru_cache(maxsize=2)  # The sound and the picture are asked for one after the other.
def _read_excerpt(bout: StudyBout, from_s: float, duration_s: float) -> BoutAudio:
    """Padded to its full length, and made loud enough to hear on a laptop."""
    audio = read_bout_audio(bout._replace(start_s=bout.start_s + from_s, duration_s=duration_s), context_s=0)
    samples = np.zeros(round(duration_s * audio.rate_hz), np.float32)
    start = min(len(samples), max(0, round(-audio.bout_start_s * audio.rate_hz)))
    heard = audio.samples[: len(samples) - start]
    if len(heard):
        heard = heard - heard.mean()
        peak = max(float(np.abs(heard).max()), _PEAK_LEVEL / _MAX_GAIN)
        samples[start : start + len(heard)] = heard * (_PEAK_LEVEL / peak)
    return BoutAudio(samples=samples, rate_hz=audio.rate_hz, bout_start_s=-from_s)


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
