"""The paragraph of methods. It names no site, recorder or position, so that it can be published."""

from importlib.metadata import version

from eso_edge.console import counted
from eso_edge.local_time import day_from_number
from eso_edge.review.precision import score_text
from eso_edge.spans import SECOND_MS
from eso_edge.store.imported import imported_detector
from eso_edge.store.records import ModelRecord
from eso_edge_survey.results import LabelResults, Survey
from eso_edge_survey.wording import duration, long_date


def methods_paragraph(survey: Survey, results: LabelResults) -> str:
    sentences = [
        *_effort(results),
        *_detector(results),
        *_verification(results),
        *_missed_calls(results),
        *_occasions(survey, results),
        *_call_rates(results),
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
    imported = [detector for model in results.models if (detector := imported_detector(model.id))]
    own_models = [model for model in results.models if not imported_detector(model.id)]
    eso_edge = f"eso-edge {version('eso-edge')}"
    programs = [detector.name for detector in imported] + [eso_edge] * (bool(own_models) or not imported)
    sentences = [
        f"Calls of {results.label} were detected automatically with {' and '.join(dict.fromkeys(programs))}."
    ]
    for detector in imported:
        least = f" with a score of {detector.min_score:g} or more" if detector.min_score else ""
        sentences.append(
            f"The detections of {detector.name}{least} were read into {eso_edge}, "
            "which joined those that touched or overlapped into bouts."
        )
    for model in own_models:
        sentences += [_scoring(model), *_training(model)]
    sentences.append(f"This gave {counted(results.counts.total('bouts'), 'bout')}.")
    return sentences


def _scoring(model: ModelRecord) -> str:
    sentence = f"The convolutional network {model.id} scored "
    if model.features and model.features.steps:
        sentence += (
            f"the audio {model.features.steps_per_s} times a second. Each second began a window of "
            f"{model.features.window_s} s, which took the highest of its scores"
        )
    elif model.features:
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


def _training(model: ModelRecord) -> list[str]:
    """What the data folder knows of it. Models from an ESO run, and folders of release 0.2.0, say nothing."""
    facts = model.facts
    sentences = []
    if facts.calls is not None and facts.recordings is not None and facts.duration_s is not None:
        examples = counted(facts.calls, "example" if facts.rough_times else "annotated call")
        sentences.append(
            f"It was trained on {examples}, among {counted(facts.recordings, 'recording')} "
            f"that lasted {duration(facts.duration_s)} in all."
        )
    if facts.is_unchecked:
        sentences.append("These were too few to test it in training.")
    if facts.teacher:
        sentences.append(f"In training it also learned from a larger model, {facts.teacher}, as its teacher.")
    if facts.second_opinion:
        sentences.append("The teacher also gave a second opinion on the network's candidate detections.")
    return sentences


def _verification(results: LabelResults) -> list[str]:
    if results.bouts.empty:
        return []
    if not results.is_verified:
        return ["No bout was reviewed, so all detections are unverified and may be false."]
    total = results.counts.total
    reviewed = f"Review confirmed {total('confirmed'):,} of them and rejected {total('rejected'):,}."
    point = results.verification.chosen_point
    if point is None:
        return [reviewed, *_overall_precision(results), "Only confirmed bouts counted as detections."]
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


def _overall_precision(results: LabelResults) -> list[str]:
    curve = results.verification.precision_curve
    if not curve or curve[-1].precision is None:
        return ["The precision was not estimated, since no random sample was reviewed."] if curve else []
    point = curve[-1]
    if point.low == point.high:
        return [f"The precision of all bouts was {point.precision:.2f}."]
    return [
        f"The precision of all bouts was estimated at {point.precision:.2f} "
        f"(95 % interval {point.low:.2f} to {point.high:.2f}), "
        f"from a random sample of {point.verdicts:,} that was stratified by score and site."
    ]


def _missed_calls(results: LabelResults) -> list[str]:
    if results.missed_calls is None:
        return ["The share of calls that the detector missed was not estimated."]
    return [results.missed_calls.sentence()]


def _call_rates(results: LabelResults) -> list[str]:
    if results.call_rates is None:
        return []
    sentences = ["Call rates count the single calls within the bouts, for each hour of audio."]
    if results.is_verified:
        sentences.append(
            "They leave out rejected bouts, and weigh those without a clear verdict by the share of "
            "true calls in each site's random sample. They are not corrected for missed calls."
        )
    return sentences


def _occasions(survey: Survey, results: LabelResults) -> list[str]:
    options = survey.options
    occupancy = results.occupancy
    is_by_deployment = options.occasions_from == "deployment"
    up_to = "up to " if is_by_deployment else ""
    origin = ", counted from the start of each deployment" if is_by_deployment else ""
    too_little = "no effort"
    if options.min_effort_minutes:
        too_little = f"less than {options.min_effort_minutes:g} min of effort"
    missing = f"An occasion was treated as missing at a site if it had {too_little}"
    if undecided := int(occupancy.is_undecided.sum()):
        missing += (
            f", or if it had no detection but bouts without a clear verdict ({counted(undecided, 'case')})"
        )
    return [
        f"The detection history has {up_to}{counted(survey.occasions.count, 'occasion')} of "
        f"{counted(options.occasion_days, 'day')}{origin}, with days starting at "
        f"{options.day_start_hour:02}:00 {_clock_name(survey, results)}.",
        f"{missing}.",
        f"There were detections at {occupancy.sites_with_detection} of "
        f"{counted(occupancy.sites_with_effort, 'site')}.",
    ]


def _clock_name(survey: Survey, results: LabelResults) -> str:
    zone_names = {survey.zones[site].name for site in results.effort}
    return "UTC" if zone_names == {"UTC"} else "local time"
