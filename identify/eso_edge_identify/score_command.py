"""The command `eso-edge score-ids`, which scores predicted identities with MAP@5."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from eso_edge.cli.options import add_overwrite_option
from eso_edge.console import say, some_of
from eso_edge.errors import EsoEdgeError
from eso_edge.files.results import OutputGuard
from eso_edge_identify.id_tables import Identities, read_identities, read_image_names, read_predictions
from eso_edge_identify.proposals import Predictions
from eso_edge_identify.spelling import look_up_images, similar_ids, visible_text

if TYPE_CHECKING:
    from eso_edge_identify.scoring import ChangedId, GroupScore, IdScores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("predictions", type=Path, help="table with image, rank, predicted_id and score")
    parser.add_argument("ids", type=Path, help="table with image, individual_id and perhaps species")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="folder for metrics, tables and plots"
    )
    parser.add_argument(
        "--train",
        type=Path,
        metavar="FILE",
        help="table or feature file of the training images; every other image in IDS is then scored",
    )
    parser.add_argument("--no-restore", action="store_true", help="leave IDs such as 9.89564E+11 as they are")
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    # These load numpy, which --help does without.
    from eso_edge_identify.scoring import allows_other_thresholds, score_ids

    predictions = read_predictions(args.predictions)
    identities = read_identities(args.ids)
    test_images = list(predictions)
    if args.train:
        test_images = _images_outside_training(args, identities, predictions)

    report = None
    if args.output:
        # This loads matplotlib, which only the report needs.
        from eso_edge_identify.report import IdReport

        guard = OutputGuard(
            "score-ids", args.overwrite, inputs=[args.predictions], also_read=[args.ids, args.train]
        )
        report = IdReport(args.output, guard)
        report.check(
            with_species=any(look_up_images(test_images, identities.species)),
            with_thresholds=allows_other_thresholds(predictions.get(image, []) for image in test_images),
        )

    scores = score_ids(
        predictions,
        identities.ids,
        identities.species,
        test_images=test_images,
        restore=not args.no_restore,
        source=str(args.ids),
    )
    _say_caveats(scores, predictions)
    if report is not None:
        report.write(scores)
        if not scores.by_threshold:
            say("No MAP by threshold: it needs ranks 1, 2, 3... with falling cosine scores for every image")
    _print_figures(scores.overall)
    return 0


def _images_outside_training(
    args: argparse.Namespace, identities: Identities, predictions: Predictions
) -> list[str]:
    training = {visible_text(image) for image in _read_training_images(args.train)}
    listed = {visible_text(image): image for image in identities.images}
    predicted = {visible_text(image): image for image in predictions}
    if training.isdisjoint(listed) and len(listed) > len(predicted):
        say(f"{args.train}: none of its images is in {args.ids}, so all of those are test images")
    ignored = [image for name, image in predicted.items() if name in training]
    if ignored:
        say(f"{args.predictions}: predictions for training images are not scored: {some_of(ignored)}")
    test_images = [image for name, image in (listed | predicted).items() if name not in training]
    if not test_images:
        raise EsoEdgeError(f"{args.train}: lists every image in {args.ids}, which leaves none to score")
    return test_images


def _read_training_images(path: Path) -> list[str]:
    from eso_edge_identify.features import load_features  # It loads numpy.

    if path.suffix.lower() in (".npy", ".npz"):
        return load_features(path).names
    return read_image_names(path)


def _print_figures(overall: "GroupScore") -> None:
    map_text = f"{overall.map:.5f}"
    if overall.interval:
        low, high = overall.interval
        map_text += f" (95 % interval {low:.5f} to {high:.5f})"
    print(f"MAP@5           {map_text}")
    print(f"Top-1 accuracy  {overall.top1_accuracy:.5f}")
    print(f"Test images     {overall.images:,}")


def _say_caveats(scores: "IdScores", predictions: Predictions) -> None:
    without_predictions = [score.image for score in scores.by_image if not score.top_id]
    if without_predictions:
        say(f"Test images without predictions score 0: {some_of(without_predictions)}")
    _say_changed_ids("Restored", [changed for changed in scores.changed_ids if changed.restored])
    _say_changed_ids("Left", [changed for changed in scores.changed_ids if not changed.restored])
    true_ids = {score.individual_id for score in scores.by_image}
    predicted_ids = {proposal.predicted_id for proposals in predictions.values() for proposal in proposals}
    similar = similar_ids(true_ids | predicted_ids)
    if similar:
        say(f"These similar IDs are scored as different animals: {some_of(similar)}")


def _say_changed_ids(outcome: str, changed_ids: "list[ChangedId]") -> None:
    if not changed_ids:
        return
    commonest_first = sorted(changed_ids, key=lambda changed: -changed.true_images)
    examples = some_of([changed.found for changed in commonest_first], 3)
    image_count = sum(changed.true_images for changed in changed_ids)
    say(
        f"{outcome} {_counted(len(changed_ids), 'ID')} that a spreadsheet changed, "
        f"on {_counted(image_count, 'test image')}: {examples}"
    )


def _counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"
