"""The paragraph of methods. It names no site, recorder or position, so that it can be published."""

from importlib.metadata import version

from eso_edge.console import counted
from eso_edge.local_time import day_from_number
from eso_edge.review.precision import score_text
from eso_edge.spans import SECOND_MS
from eso_edge.store.records import ModelRecord
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.wording import duration, long_date


def methods_paragraph(survey: Survey, results: LabelResults) -> str:
    sentences = [
        *_effort(results),
        *_detector(results),
        *_verification(results),
        *_occasions(survey, results),
    ]
    return " ".join(sentences)


def _effort(results: LabelResults) -> list[str]:
    counts = results.counts
    if counts.daily.empty:
        return ["No live audio was analysed."]
    first_day = long_date(day_from_number(counts.daily["day"].min()))
    last_day = long_date(day_from_number(counts.daily["day"].max()))
    when = f"on {first_day}" if first_day == last_day else f"from {first_day} to {last_day}"
    sentences = [
        f"We analysed {duration(counts.total('listened_ms') / SECOND_MS)} of audio, recorded at "
        f"{counted(results.occupancy.sites_with_effort, 'site')} {when}."
    ]
    if fault_ms := counts.total("fault_ms"):
        sentences.append(
            f"A further {duration(fault_ms / SECOND_MS)} had no signal or was lost to faults, "
            "and did not count as effort."
        )
    return sentences


def _detector(results: LabelResults) -> list[str]:
    sentences = [f"Calls of {results.label} were detected automatically with eso-edge {version('eso-edge')}."]
    sentences += map(_model, results.models)
    sentences.append(f"This gave {counted(results.counts.total('bouts'), 'bout')}.")
    return sentences


def _model(model: ModelRecord) -> str:
    sentence = f"The convolutional network {model.id} scored "
    if model.features:
        sentence += f"windows of {model.features.window_s} s, one each second"
    else:
        sentence += "one window each second"
    if model.rules:
        sentence += (
            f", and a bout was a run of at least {counted(model.rules.min_windows, 'window')} "
            f"with a score above {model.rules.threshold:g}"
        )
    if model.merge_gap_s:
        sentence += f"; bouts up to {model.merge_gap_s:g} s apart were joined"
    return f"{sentence}."


def _verification(results: LabelResults) -> list[str]:
    if not results.is_verified:
        return ["No bout was reviewed, so all detections are unverified and may be false."]
    total = results.counts.total
    reviewed = f"Review confirmed {total('confirmed'):,} of them and rejected {total('rejected'):,}."
    point = results.verification.chosen_point
    if point is None:
        return [reviewed, "Only confirmed bouts counted as detections."]
    target = results.verification.target_precision
    return [
        reviewed,
        f"Bouts with a highest score of {score_text(point.threshold)} or more had an estimated precision of "
        f"{point.precision:.2f} (95 % interval {point.low:.2f} to {point.high:.2f}, from "
        f"{counted(point.verdicts, 'verdict')}), against a target of {target:g}.",
        "The estimate was stratified by score and site, and the threshold was the lowest whose whole "
        "interval reached the target.",
        "These bouts counted as detections unless rejected, as did all confirmed bouts, which gave "
        f"{counted(total('detections'), 'detection')}.",
    ]


def _occasions(survey: Survey, results: LabelResults) -> list[str]:
    options = survey.options
    occupancy = results.occupancy
    too_little = "no effort"
    if options.min_effort_minutes:
        too_little = f"less than {options.min_effort_minutes:g} min of effort"
    missing = f"An occasion was treated as missing at a site if it had {too_little}"
    if undecided := int(occupancy.is_undecided.sum()):
        missing += (
            f", or if it had no detection but bouts without a clear verdict ({counted(undecided, 'case')})"
        )
    return [
        f"The detection history has {counted(len(occupancy.first_days), 'occasion')} of "
        f"{counted(options.occasion_days, 'day')}, with days starting at {options.day_start_hour:02}:00 "
        f"{_clock_name(survey, results)}.",
        f"{missing}.",
        f"There were detections at {occupancy.sites_with_detection} of "
        f"{counted(occupancy.sites_with_effort, 'site')}.",
    ]


def _clock_name(survey: Survey, results: LabelResults) -> str:
    zone_names = {survey.zones[site].name for site in results.effort}
    return "UTC" if zone_names == {"UTC"} else "local time"
