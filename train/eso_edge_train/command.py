"""`eso-edge train`: its options. The work is in `outputs`, so that help is instant and needs no torch."""

import argparse
import os
from pathlib import Path

from eso_edge.cli.options import ExpandWildcards, add_archive_option, add_overwrite_option, bounded
from eso_edge.errors import UsageError, needs_extra
from eso_edge.names import folded
from eso_edge_datasets.options import add_dataset_options, dataset_options
from eso_edge_train.options import MINIMUM_MEL_ROWS, ReviewOptions, TrainingOptions
from eso_edge_train.time_budget import TimeBudget

_DEFAULTS = TrainingOptions()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "datasets",
        nargs="+",
        action=ExpandWildcards,
        type=Path,
        metavar="DATASET",
        help="ESO's layout, audio with annotations beside it, clips in folders, or a reviewed data folder",
    )
    labels = parser.add_mutually_exclusive_group(required=True)
    labels.add_argument(
        "--label",
        action="append",
        metavar="NAME",
        help="the calls' label in the annotations, or their folder; give it once for each species",
    )
    labels.add_argument("--all-labels", action="store_true", help="learn every label that has enough calls")
    parser.add_argument(
        "--unlabelled",
        action="append",
        default=[],
        type=Path,
        metavar="DIR",
        help="also learn from these recordings, which may hold the species",
    )
    parser.add_argument(
        "--teacher",
        type=Path,
        metavar="FILE",
        help="also learn from what BirdNET 2.4 makes of the unlabelled audio; FILE is its TFLite model",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        metavar="DIR",
        help="where to keep the teacher's embeddings (default: ~/.cache/eso-edge)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODELS", help="the folder for the results"
    )
    parser.add_argument(
        "--bundle-label", metavar="NAME", help="the species' name in the bundles (default: --label)"
    )
    parser.add_argument(
        "--minutes",
        type=bounded(float, 0.1),
        default=_DEFAULTS.minutes,
        metavar="M",
        help="cut the work short if it would take longer than this (default: %(default)g)",
    )
    parser.add_argument(
        "--seed",
        type=bounded(int, 0, 2**32 - 1),
        default=_DEFAULTS.seed,
        metavar="N",
        help="the same seed gives the same models (default: %(default)s)",
    )
    parser.add_argument(
        "--jobs", type=bounded(int, 1), metavar="N", help="networks at a time (default: one a core)"
    )
    parser.add_argument(
        "--channel", type=bounded(int, 1), metavar="N", help="learn from this channel, not the mean of all"
    )
    add_overwrite_option(parser)
    add_dataset_options(parser, default_split="train")
    _add_retraining_options(parser)
    _add_spectrogram_options(parser)
    _add_search_options(parser)
    _add_bout_options(parser)


def _add_retraining_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training again")
    group.add_argument(
        "--earlier", type=Path, metavar="MODEL", help="report whether the new model is better than this one"
    )
    group.add_argument(
        "--reviewed-label",
        metavar="NAME",
        help="the species' label in the data folders (default: --label or --bundle-label)",
    )
    group.add_argument(
        "--verdicts", type=Path, metavar="FILE", help="verdicts that are kept outside the data folders"
    )
    add_archive_option(group)


def _add_spectrogram_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("spectrogram (default: chosen from the calls)")
    group.add_argument(
        "--rate",
        type=bounded(int, 1000, 768_000),
        metavar="HZ",
        help="the baseline's sample rate; the eso model takes the lowest that holds its bands",
    )
    group.add_argument(
        "--frames-per-second", type=bounded(int, 10, 400), metavar="N", help="the resolution in time"
    )
    group.add_argument(
        "--mel-rows",
        type=bounded(int, MINIMUM_MEL_ROWS, 256),
        metavar="N",
        help="the rows of the whole spectrogram",
    )
    group.add_argument(
        "--band",
        type=bounded(float, 0),
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the calls' frequencies in hertz, within which to search",
    )


def _add_search_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("search")
    group.add_argument(
        "--steps",
        type=bounded(int, 20, 1_000_000),
        default=_DEFAULTS.steps,
        metavar="N",
        help="the batches that the eso model learns from (default: %(default)s)",
    )
    group.add_argument(
        "--generations",
        type=bounded(int, 1, 10_000),
        default=_DEFAULTS.generations,
        metavar="N",
        help="the generations of chromosomes (default: %(default)s)",
    )
    group.add_argument(
        "--size-weight",
        type=bounded(float, 0),
        default=_DEFAULTS.size_weight,
        metavar="W",
        help="higher prefers a smaller model to a more accurate one (default: %(default)g)",
    )


def _add_bout_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("bouts")
    group.add_argument(
        "--window",
        type=bounded(int, 1, 30),
        default=_DEFAULTS.window_s,
        metavar="S",
        help="the seconds of a window, whose score is the highest within it (default: %(default)s)",
    )
    group.add_argument(
        "--min-windows",
        type=bounded(int, 1),
        default=_DEFAULTS.min_windows,
        metavar="N",
        help="positive windows in a row that make a bout (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> int:
    labels = _labels(arguments)
    if arguments.teacher and not arguments.unlabelled:
        raise UsageError("a teacher teaches on your own recordings, so name their folder with --unlabelled")
    options = _training_options(arguments)
    budget = TimeBudget(60 * options.minutes)
    with needs_extra("train"):
        from eso_edge_train.outputs import Request, train_and_write

    request = Request(
        datasets=arguments.datasets,
        dataset_options=dataset_options(arguments),
        review_options=_review_options(arguments),
        earlier=arguments.earlier,
        labels=labels,
        unlabelled=arguments.unlabelled,
        teacher=arguments.teacher,
        cache=arguments.cache
        or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "eso-edge").expanduser(),
        bundle_label=arguments.bundle_label and arguments.bundle_label.strip(),
        output=arguments.output,
        overwrite=arguments.overwrite,
    )
    return train_and_write(request, options, budget)


def _labels(arguments: argparse.Namespace) -> list[str] | None:
    """Each once, in any spelling. None stands for all."""
    labels = None
    if arguments.label:
        labels = list({folded(label): label.strip() for label in arguments.label}.values())
    if any(label is not None and not label.strip() for label in [*(labels or []), arguments.bundle_label]):
        raise UsageError("the label is empty")
    is_one = labels is not None and len(labels) == 1
    if not is_one and (arguments.bundle_label or arguments.reviewed_label or arguments.any_label):
        raise UsageError("--bundle-label, --reviewed-label and --any-label go with a single --label")
    return labels


def _review_options(arguments: argparse.Namespace) -> ReviewOptions:
    labels = []
    if arguments.bundle_label:
        labels = [arguments.label[0], arguments.bundle_label]
    if arguments.reviewed_label:
        labels = [arguments.reviewed_label]
    return ReviewOptions(labels=labels, verdicts=arguments.verdicts, archives=arguments.archive)


def _training_options(arguments: argparse.Namespace) -> TrainingOptions:
    band_hz = None
    if arguments.band:
        band_hz = (arguments.band[0], arguments.band[1])
        if band_hz[0] >= band_hz[1]:
            raise UsageError("--band takes the lower frequency first, and then a higher one")
    return TrainingOptions(
        seed=arguments.seed,
        minutes=arguments.minutes,
        jobs=arguments.jobs,
        channel=arguments.channel,
        window_s=arguments.window,
        rate_hz=arguments.rate,
        frames_per_s=arguments.frames_per_second,
        mel_rows=arguments.mel_rows,
        band_hz=band_hz,
        steps=arguments.steps,
        generations=arguments.generations,
        size_weight=arguments.size_weight,
        min_windows=arguments.min_windows,
    )
