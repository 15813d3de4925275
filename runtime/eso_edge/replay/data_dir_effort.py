"""Turn what a model could listen to in one recording into a data folder's spans of effort."""

from eso_edge.replay.bouts import ModelResult, RecordingResult
from eso_edge.store.archive_rows import RecordingSpan
from eso_edge.store.records import Cause


def effort_spans(result: RecordingResult, effort: ModelResult) -> list[RecordingSpan]:
    """The live spans, and the gaps between them, in seconds from the start of the recording."""
    header = result.header
    duration_s = result.source.duration_s
    if effort.status == "too short":
        return [RecordingSpan(start_s=0, duration_s=duration_s, cause=Cause.TOO_SHORT)]

    gap_cause = Cause.LOST if effort.status == "damaged" else Cause.DEAD
    spans = []
    done_s = header.first_window_s
    for live in effort.live_spans:
        if live.start > done_s:
            spans.append(RecordingSpan(header.seconds_into_file(done_s), live.start - done_s, gap_cause))
        spans.append(RecordingSpan(header.seconds_into_file(live.start), len(live), Cause.LISTENING))
        done_s = live.stop

    # No window covers a recording's last fraction of a second, and that is no gap.
    stop_s = (header.offset_frames + result.scored.frames) // header.rate_hz
    if not header.ends_series:
        stop_s = header.next_whole_second(header.offset_frames + result.scored.frames)
    if stop_s > done_s:
        spans.append(RecordingSpan(header.seconds_into_file(done_s), stop_s - done_s, gap_cause))
    return spans
