"""Arithmetic on ranges of whole seconds."""

from collections.abc import Iterable


def merged(ranges: Iterable[range]) -> list[range]:
    """In order, with those that overlap made one.

    >>> merged([range(4, 7), range(0, 2), range(2, 5)])
    [range(0, 2), range(2, 7)]
    """
    result: list[range] = []
    for seconds in sorted(filter(None, ranges), key=lambda seconds: seconds.start):
        if result and seconds.start < result[-1].stop:
            result[-1] = range(result[-1].start, max(result[-1].stop, seconds.stop))
        else:
            result.append(seconds)
    return result


def inside(seconds: range, others: Iterable[range]) -> list[range]:
    """The parts of `seconds` that the others cover."""
    return merged(range(max(seconds.start, other.start), min(seconds.stop, other.stop)) for other in others)


def outside(seconds: range, others: Iterable[range]) -> list[range]:
    """The parts of `seconds` that the others leave free.

    >>> outside(range(0, 10), [range(2, 4), range(8, 12)])
    [range(0, 2), range(4, 8)]
    """
    covered = inside(seconds, others)
    starts = [seconds.start] + [part.stop for part in covered]
    stops = [part.start for part in covered] + [seconds.stop]
    return [range(start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop]
