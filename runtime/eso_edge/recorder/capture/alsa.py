"""Find an ALSA microphone by name, learn the formats that it really offers, and record it with `arecord`."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from eso_edge.core.settings import MAX_CHANNELS, MAX_RATE_HZ, MIN_RATE_HZ
from eso_edge.recorder.capture.pcm import SAMPLE_BYTES, PcmFormat, Samples, SourceError
from eso_edge.recorder.capture.process import CaptureProcess
from eso_edge.recorder.config.file import SourceConfig

# ALSA's own conversions would stand between the microphone and the resampler that ESO was trained with.
_ARECORD = ("arecord", "--disable-resample", "--disable-channels", "--disable-format", "-t", "raw")
_CARD_LINE = re.compile(r"^card \d+: (\S+) \[(.*)\], device (\d+): .*\[(.*)\]$", re.MULTILINE)
_PCM_ENTRY = re.compile(r"^(\S+)\n((?: .*\n)*)", re.MULTILINE)
_PARAMETER_LINE = re.compile(r"^(FORMAT|CHANNELS|RATE): +(.*)$", re.MULTILINE)
_GRANTED_RATE_LINE = re.compile(r"^ +rate +: (\d+)$", re.MULTILINE)
_PREFERRED_RATES_HZ = (48000, 44100, 96000, 192000, 250000, 384000, 32000, 24000, 22050, 16000, 8000)
# ALSA lists its plugins too, whether or not a microphone is there. A config may still name one.
_CONVERTERS = ("null", "lavrate", "samplerate", "speexrate", "speex", "upmix", "vdownmix", "a52")
_SOUND_SERVERS = ("default", "sysdefault", "jack", "oss", "pulse", "pipewire")
_MAX_RATES_TRIED = 4
_ANSWER_TIMEOUT_S = 4
_POLL_S = 0.1

IsStopping = Callable[[], bool]
"""Says whether the daemon has been told to stop, so that no wait holds that up."""


@dataclass(frozen=True)
class Microphone:
    """Something that ALSA can record from."""

    pcm_name: str
    description: str = ""

    @property
    def is_card(self) -> bool:
        return "CARD=" in self.pcm_name

    def __str__(self) -> str:
        if self.description:
            return f"{self.description} ({self.pcm_name})"
        return self.pcm_name


class ArecordProcess(CaptureProcess):
    """`arecord`, recording one microphone."""

    reports_overruns = True

    def __init__(self, microphone: Microphone, pcm: PcmFormat) -> None:
        words = [
            *_ARECORD,
            f"--device={microphone.pcm_name}",
            "--fatal-errors",  # An overrun then ends the audio exactly where samples went missing.
            "--verbose",
            f"--format={pcm.encoding}",
            f"--rate={pcm.rate_hz}",
            f"--channels={pcm.channels}",
            "--period-time=250000",
            "--buffer-time=2000000",
        ]
        super().__init__(words, pcm, environment=_english_environment())
        self.name = str(microphone)
        self._knows_rate = False

    def read_blocks(self) -> Iterator[Samples]:
        for samples in super().read_blocks():
            if not self._knows_rate:
                self._knows_rate = True
                # arecord takes the nearest rate that the device has, and may not warn of it.
                if granted := _GRANTED_RATE_LINE.search(self.read_messages()):
                    self.pcm = replace(self.pcm, rate_hz=int(granted[1]))
            yield samples


def list_microphones(is_stopping: IsStopping = lambda: False) -> list[Microphone]:
    """The sound cards, by names that outlast their numbers, and then the PCMs that ALSA's config adds."""
    microphones = []
    for card, title, device, part in _CARD_LINE.findall(_output_of(["arecord", "-l"], is_stopping)):
        microphones.append(Microphone(f"hw:CARD={card},DEV={device}", f"{title}, {part}"))
    for name, description in _PCM_ENTRY.findall(_output_of(["arecord", "-L"], is_stopping)):
        if "CARD=" not in name and name not in (*_CONVERTERS, *_SOUND_SERVERS):
            microphones.append(Microphone(name, " ".join(description.split())))
    return microphones


def find_microphone(
    source: SourceConfig, minimum_rate_hz: int, is_stopping: IsStopping
) -> tuple[Microphone, list[PcmFormat]]:
    """The config's microphone, and the formats to try, best first. Raises `SourceError`."""
    assert source.device
    microphones = list_microphones(is_stopping)
    microphone = _choose(" ".join(source.device.split()), microphones)
    probe = [*_ARECORD, f"--device={microphone.pcm_name}", "--dump-hw-params", "-s", "1", os.devnull]
    answer = _output_of(probe, is_stopping)
    offer: dict[str, str] = {}
    for name, values in _PARAMETER_LINE.findall(answer):
        # The first list is what the device offers. A second one is what arecord chose from it.
        offer.setdefault(name, values)
    if len(offer) == 3:
        return microphone, _usable_formats(microphone, offer, source, minimum_rate_hz)
    cause = answer.strip().rpartition(": ")[2] or "no answer"
    if microphone.description or cause.startswith(("Device or resource busy", "Permission")):
        raise SourceError(f"cannot open {microphone}: {cause}")
    raise SourceError(f"no microphone is called {source.device!r}; found: {_names(microphones) or 'none'}")


def _english_environment() -> dict[str, str]:
    """We read arecord's messages, so they must not be translated."""
    return os.environ | {"LC_ALL": "C"}


def _output_of(words: list[str], is_stopping: IsStopping) -> str:
    """All that arecord prints, even if it then hangs on the device."""
    try:
        process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=_english_environment(),
        )
    except FileNotFoundError as error:
        raise SourceError("arecord is not installed: sudo apt install alsa-utils") from error
    output = b""
    for _ in range(round(_ANSWER_TIMEOUT_S / _POLL_S)):
        try:
            output, _ = process.communicate(timeout=_POLL_S)
            return output.decode(errors="replace")
        except subprocess.TimeoutExpired as timeout:
            output = timeout.output or b""
        if is_stopping():
            break
    process.kill()
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=2 * _POLL_S)
    return output.decode(errors="replace")


def _names(microphones: list[Microphone]) -> str:
    return "; ".join(str(microphone) for microphone in microphones)


def _choose(name: str, microphones: list[Microphone]) -> Microphone:
    """An exact ALSA name wins, then a card's ID, then part of a card's name, then part of any name."""
    containing = [each for each in microphones if name.casefold() in str(each).casefold()]
    candidate_lists = [
        [each for each in containing if each.pcm_name == name],
        [each for each in containing if f"CARD={name}," in each.pcm_name],
        [each for each in containing if each.is_card],
        containing,
    ]
    for candidates in candidate_lists:
        if len(candidates) > 1:
            raise SourceError(
                f"{name!r} fits several microphones, so use a name in brackets: {_names(candidates)}"
            )
        if candidates:
            return candidates[0]
    return Microphone(name)  # ALSA knows more names than it lists, such as hw:1,0.


def _offered_range(text: str, minimum: int, maximum: int) -> range:
    """From `2` or `[8000 48000]`, within our own limits."""
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    return range(max(minimum, numbers[0]), min(maximum, numbers[-1]) + 1)


def _usable_formats(
    microphone: Microphone, offer: dict[str, str], source: SourceConfig, minimum_rate_hz: int
) -> list[PcmFormat]:
    offered_rates_hz = _offered_range(offer["RATE"], MIN_RATE_HZ, MAX_RATE_HZ)
    wanted_rates_hz = [*_PREFERRED_RATES_HZ, offered_rates_hz.stop - 1, offered_rates_hz.start]
    if source.rate:
        wanted_rates_hz = [source.rate]
    rates_hz = [rate for rate in dict.fromkeys(wanted_rates_hz) if rate in offered_rates_hz]
    # Rates that are too low for a model go last.
    rates_hz.sort(key=lambda rate_hz: max(0, minimum_rate_hz - rate_hz))

    offered_channels = _offered_range(offer["CHANNELS"], 1, MAX_CHANNELS)
    needed_channels = max(offered_channels.start, source.channel or 1)
    channel_counts = sorted({needed_channels, max(needed_channels, 2)})
    if source.channels:
        channel_counts = [source.channels]

    formats = [
        PcmFormat(rate_hz, channels, encoding)
        for encoding in SAMPLE_BYTES
        for rate_hz in rates_hz[:_MAX_RATES_TRIED]
        for channels in channel_counts
        if channels in offered_channels and encoding in offer["FORMAT"].split()
    ]
    if not formats:
        raise SourceError(
            f"{microphone} offers the rates {offer['RATE']}, channels {offer['CHANNELS']} and formats "
            f"{offer['FORMAT'][:80]}; the config needs another rate or channel, or the format is unknown"
        )
    return formats
