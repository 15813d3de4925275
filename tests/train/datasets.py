"""Small annotated datasets of an invented call in noise."""

import numpy as np
import soundfile

from eso_edge_datasets.annotations import Box
from eso_edge_datasets.recordings import Recording
from eso_edge_train.stretches import AnnotatedAudio

RATE_HZ = 8000
LABEL = "peeper"
CALL_S = 0.6
CALL_BAND_HZ = (1200, 1600)
DECOY_HZ = 2900


def sweep(low_hz, high_hz):
    frequencies_hz = np.linspace(low_hz, high_hz, int(CALL_S * RATE_HZ))
    return np.sin(2 * np.pi * np.cumsum(frequencies_hz) / RATE_HZ) * np.hanning(len(frequencies_hz))


def audio_with(calls_s, duration_s, random):
    """Noise with a call at each of these times, and a higher sound of another animal now and then."""
    samples = random.normal(0, 0.01, duration_s * RATE_HZ)
    sounds = [(start_s, sweep(*CALL_BAND_HZ)) for start_s in calls_s]
    for start_s in random.uniform(0, duration_s - 1, duration_s // 5):
        sounds.append((start_s, sweep(DECOY_HZ, DECOY_HZ + 300)))
    for start_s, sound in sounds:
        first = int(start_s * RATE_HZ)
        samples[first : first + len(sound)] += sound * random.uniform(0.02, 0.08)
    return samples


def write_recording(path, seed, calls=6, *, frequencies=True, boxes_on_calls=True):
    """A call every 8 s, with a Raven table beside the audio. Without `boxes_on_calls`, the audio has none."""
    random = np.random.default_rng(seed)
    starts_s = 8 * np.arange(calls) + random.uniform(1, 5, calls)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio_with(starts_s if boxes_on_calls else [], 8 * calls, random), RATE_HZ)
    rows = [["Begin Time (s)", "End Time (s)", "Species", "Low Freq (Hz)", "High Freq (Hz)"]]
    rows += [[start_s, start_s + CALL_S, LABEL, *CALL_BAND_HZ] for start_s in starts_s]
    columns = 5 if frequencies else 3
    table = "".join("\t".join(map(str, row[:columns])) + "\n" for row in rows)
    path.with_suffix(".Table.1.selections.txt").write_text(table, encoding="utf-8")


def write_recordings(folder, count, first_seed=0, **options):
    for number in range(count):
        write_recording(folder / f"night{number}.wav", first_seed + number, **options)
    return folder


def write_clips(folder, count, duration_s, seed=0):
    """`count` clips in `yes`, each with one call somewhere, and as many in `no`."""
    random = np.random.default_rng(seed)
    for name, calls in {"yes": 1, "no": 0}.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            samples = audio_with(random.uniform(0, duration_s - CALL_S, calls), duration_s, random)
            soundfile.write(folder / name / f"{name}{number}.wav", samples, RATE_HZ)
    return folder


def annotated(name, duration_s, calls_s, *, site="", path=None, rate_hz=RATE_HZ, call_s=CALL_S, band_hz=None):
    """A recording as training sees it. It needs no file unless its audio is read."""
    calls = [Box(start_s, start_s + call_s, (LABEL,), band_hz) for start_s in calls_s]
    recording = Recording(name=name, audio=path, annotations=None, boxes=calls, site=site)
    return AnnotatedAudio(
        recording=recording, channel=None, rate_hz=rate_hz, duration_s=duration_s, calls=calls
    )
