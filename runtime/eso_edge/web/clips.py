"""The routes that give a data folder's clips, as sound and as pictures."""

from http import HTTPStatus
from pathlib import Path

from flask import Flask, Response, abort, send_file

from eso_edge.store.clips import CLIP_NAME
from eso_edge.store.folders import CLIPS_FOLDER
from eso_edge.store.study import Study
from eso_edge.web.spectrogram import spectrogram_png

_MEDIA_TYPES = {".wav": "audio/wav", ".flac": "audio/flac"}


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
