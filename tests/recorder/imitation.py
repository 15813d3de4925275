"""The data folder that a daemon would leave, for Windows, which reads such folders but runs no daemon."""

import json
import os
import time
from dataclasses import asdict

import soundfile

from eso_edge.recorder.config.file import load_config
from eso_edge.recorder.config.models import device_of, load_detectors
from eso_edge.store.records import StoredModel
from tests.store.folders import bout, footprint, span, write_folder


def imitate_recording(config_path, samples):
    """Store the bouts, clips and effort of these samples, as `listen --once` does with this config."""
    config = load_config(config_path)
    (detector,) = load_detectors(config, device_of(config, config_path.parent))
    manifest = detector.manifest
    rate_hz = config.source.rate
    duration_s = len(samples) / rate_hz
    start_utc = round(time.time() - duration_s, 3)
    rows = [
        span(_new_id(), start_utc, duration_s, recorder=config.recorder),
        span(_new_id(), start_utc + duration_s, 0.0, cause="stopped", recorder=config.recorder),
        footprint(start_utc, duration_s=duration_s, recorder=config.recorder),
    ]
    (config.data_dir / "clips" / "000000").mkdir(parents=True)
    for number, found in enumerate(detector.detect(samples, rate_hz).bouts):
        bout_id = _new_id()
        clip = f"000000/{number:09}_whistler_{bout_id}.flac"
        first_s = max(0, found.start_s - config.clips.before_s)
        last_s = found.end_s + config.clips.after_s
        audio = samples[round(first_s * rate_hz) : round(last_s * rate_hz)]
        soundfile.write(config.data_dir / "clips" / clip, audio, rate_hz)
        row = bout(
            bout_id,
            round(start_utc + found.start_s, 3),
            duration_s=found.end_s - found.start_s,
            windows=found.windows,
            max_probability=found.max_probability,
            mean_probability=found.mean_probability,
            label=manifest.label,
            model=manifest.model_id,
            recorder=config.recorder,
            stream_s=found.start_s,
            clip=clip,
            clip_start_s=found.start_s - first_s,
        )
        rows.append(row)
    features_json = json.dumps(asdict(manifest.features))
    model = StoredModel(id=manifest.model_id, label=manifest.label, features_json=features_json)
    write_folder(config.data_dir, *rows, models=[model])


def _new_id():
    return os.urandom(8).hex()
