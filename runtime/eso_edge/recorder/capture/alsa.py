"""Find an ALSA microphone by name, and the formats that it really offers, through `arecord`."""

import os
import re
import subprocess
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from eso_edge.recorder.capture.pcm import SAMPLE_BYTES, PcmFormat, SourceError
from eso_edge.recorder.config.file import Source

# ALSA's own conversions would stand between the microphone and the resampler that ESO was trained with.
_ARECORD = ("arecord", "--disable-resample", "--disable-channels", "--disable-format", "-t", "raw")
_CARD = re.compile(r"^card \d+: (\S+) \[(.*)\], device (\d+): .*\[(.*)\]$", re.MULTILINE)
_RATES_HZ = (48_000, 44_100, 96_000, 192_000, 250_000, 384_000, 32_000, 24_000, 22_050, 16_000, 8_000)
_ANSWER_TENTHS = 40

Stopping = Callable[[], bool]


@dataclass(frozen=True)
class Microphone:
    pcm_name: str
    description: str

    def __str__(self) -> str:
        return f"{self.description} ({self.pcm_name})" if self.description else self.pcm_name


def _ask(stopping: Stopping, *words: str) -> str:
    """All that arecord prints, even if it then hangs on the device."""
    try:
        child = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"LC_ALL": "C"},
        )
    except FileNotFoundError as error:
        raise SourceError("arecord is not installed: sudo apt install alsa-utils") from error
    output = b""
    for _ in range(_ANSWER_TENTHS):
        try:
            return child.communicate(timeout=0.1)[0].decode(errors="replace")
        except subprocess.TimeoutExpired as late:
            output = late.output or b""
        if stopping():
            break
    child.kill()
    with suppress(subprocess.TimeoutExpired):
        child.communicate(timeout=0.2)
    return output.decode(errors="replace")


def microphones(stopping: Stopping = bool) -> tuple[list[Microphone], list[Microphone]]:
    """The sound cards, by names that outlast their numbers; and the PCMs that ALSA's config adds."""
    cards = [
        Microphone(f"hw:CARD={card},DEV={device}", f"{title}, {part}")
        for card, title, device, part in _CARD.findall(_ask(stopping, "arecord", "-l"))
    ]
    others = [
        Microphone(name, " ".join(description.split()))
        for name, description in re.findall(r"^(\S+)\n((?: .*\n)*)", _ask(stopping, "arecord", "-L"), re.M)
        if "CARD=" not in name and name != "null"
    ]
    return cards, others


def _choose(name: str, cards: list[Microphone], others: list[Microphone]) -> Microphone:
    for microphone in cards + others:
        if name == microphone.pcm_name:
            return microphone
    by_card = [card for card in cards if f"CARD={name}," in card.pcm_name]
    for group in (by_card, cards, others):
        matches = [microphone for microphone in group if name.casefold() in str(microphone).casefold()]
        if len(matches) > 1:
            names = "; ".join(map(str, matches))
            raise SourceError(f"{name!r} fits several microphones, so use a name in brackets: {names}")
        if matches:
            return matches[0]
    return Microphone(name, "")  # ALSA knows more names than it lists, such as hw:1,0.


def find(source: Source, least_rate_hz: int, stopping: Stopping) -> tuple[Microphone, list[PcmFormat]]:
    """The microphone, and the formats to try, best first."""
    assert source.device
    cards, others = microphones(stopping)
    microphone = _choose(" ".join(source.device.split()), cards, others)
    probe = (f"--device={microphone.pcm_name}", "--dump-hw-params", "-s", "1", os.devnull)
    offer = _ask(stopping, *_ARECORD, *probe)
    lines = dict(re.findall(r"^(FORMAT|CHANNELS|RATE): +(.*)$", offer, re.MULTILINE))
    if len(lines) == 3:
        return microphone, _formats(microphone, lines, source, least_rate_hz)
    cause = offer.strip().rpartition(": ")[2] or "no answer"
    if microphone.description or cause.startswith(("Device or resource busy", "Permission")):
        raise SourceError(f"cannot open {microphone}: {cause}")
    found = "; ".join(map(str, cards + others)) or "none"
    raise SourceError(f"no microphone is called {source.device!r}; found: {found}")


def _span(text: str) -> tuple[int, int]:
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    return numbers[0], numbers[-1]


def _formats(name: Microphone, lines: dict[str, str], source: Source, least_rate_hz: int) -> list[PcmFormat]:
    (lowest_hz, highest_hz), (fewest, most) = _span(lines["RATE"]), _span(lines["CHANNELS"])
    rates = [source.rate] if source.rate else [*_RATES_HZ, highest_hz, lowest_hz]
    rates = [
        rate for rate in dict.fromkeys(rates) if max(1000, lowest_hz) <= rate <= min(highest_hz, 768_000)
    ]
    rates.sort(key=lambda rate: max(0, least_rate_hz - rate))
    needed = max(fewest, source.channel or 1)
    counts = [source.channels] if source.channels else sorted({needed, max(needed, 2)})
    formats = [
        PcmFormat(rate, channels, encoding)
        for encoding in SAMPLE_BYTES
        for rate in rates[:4]
        for channels in counts
        if fewest <= channels <= min(most, 64) and encoding in lines["FORMAT"].split()
    ]
    if not formats:
        raise SourceError(
            f"{name} offers the rates {lines['RATE']}, channels {lines['CHANNELS']} and formats "
            f"{lines['FORMAT'][:80]}; the config needs another rate or channel, or the format is unknown"
        )
    return formats


def record_words(microphone: Microphone, pcm: PcmFormat) -> list[str]:
    """With --fatal-errors, an overrun ends the audio exactly where samples went missing."""
    return [
        *(*_ARECORD, f"--device={microphone.pcm_name}", "--fatal-errors", "--verbose"),
        *("-f", pcm.encoding, "-r", str(pcm.rate_hz), "-c", str(pcm.channels)),
        *("--period-time=250000", "--buffer-time=2000000"),
    ]


def granted_rate_hz(messages: str) -> int | None:
    """arecord takes the nearest rate that the device has, and may not warn of it."""
    found = re.search(r"^ +rate +: (\d+)$", messages, re.MULTILINE)
    return int(found[1]) if found else None
