"""The command `eso-edge identify`, which ranks known individuals for new photographs."""

import argparse
from pathlib import Path

from eso_edge.cli.options import add_overwrite_option, bounded
from eso_edge.console import progress, say, some_of
from eso_edge.files.results import OutputGuard
from eso_edge_identify.id_tables import print_predictions, read_identities
from eso_edge_identify.proposals import DEFAULT_NEW_BELOW, MAXIMUM_PROPOSALS, RANKING_METHODS, SCORED_RANKS
from eso_edge_identify.spelling import is_rounded, look_up_images, similar_ids

_WORDS_FOR_NO_ID = {"na", "n/a", "#n/a", "nan", "none", "null", "unknown", "?", "-"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("reference", type=Path, help="features of known images: pyseter's .npy, or .npz")
    parser.add_argument("query", type=Path, help="features of the images to identify")
    parser.add_argument("ids", type=Path, help="table with image and individual_id for every reference")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: standard output")
    parser.add_argument(
        "--top",
        type=bounded(int, 1, MAXIMUM_PROPOSALS),
        default=SCORED_RANKS,
        metavar="N",
        help="proposals for each image (default: %(default)s)",
    )
    parser.add_argument(
        "--new-below",
        type=bounded(float, -1, 1),
        default=DEFAULT_NEW_BELOW,
        metavar="SCORE",
        help="the score with which new_individual enters the ranking (default: %(default)s)",
    )
    parser.add_argument(
        "--jobs", type=bounded(int, 1), metavar="N", help="threads (default: OMP_NUM_THREADS, or all cores)"
    )
    parser.add_argument(
        "--method",
        choices=RANKING_METHODS,
        default="auto",
        help="all give the same ranking; auto takes the 8-bit screen where it is faster (default: auto)",
    )
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    # These load numpy, which --help does without.
    from eso_edge_identify.features import load_features
    from eso_edge_identify.ranking import identify

    guard = OutputGuard("identify", args.overwrite, inputs=[args.query], also_read=[args.reference, args.ids])
    if args.output:
        guard.check(args.output)
    ids = read_identities(args.ids).ids
    references = load_features(args.reference)
    queries = load_features(args.query)
    with progress(len(queries.names), "image", "Ranking") as advance:
        predictions = identify(
            references,
            queries,
            ids,
            top=args.top,
            new_below=args.new_below,
            jobs=args.jobs,
            method=args.method,
            advance=advance,
        )
    with guard.csv(args.output) as file:
        print_predictions(predictions, file)

    individuals = sorted(set(look_up_images(references.names, ids)))
    _warn_of_doubtful_ids(args.ids, individuals)
    in_both = sorted(set(references.names) & set(queries.names))
    if in_both:
        say(f"{args.query}: images that are also references, and so may match themselves: {some_of(in_both)}")
    say(
        f"Images ranked: {len(queries.names):,}; "
        f"references: {len(references.names):,}; individuals: {len(individuals):,}"
    )
    return 0


def _warn_of_doubtful_ids(path: Path, individuals: list[str]) -> None:
    rounded = [individual for individual in individuals if is_rounded(individual)]
    if rounded:
        say(f"{path}: IDs that a spreadsheet has rounded are used as they are: {some_of(rounded)}")
    placeholders = [individual for individual in individuals if individual.lower() in _WORDS_FOR_NO_ID]
    if placeholders:
        say(f"{path}: each of these IDs is ranked as one animal: {some_of(placeholders)}")
    similar = similar_ids(individuals)
    if similar:
        say(f"{path}: these similar IDs are ranked as different animals: {some_of(similar)}")
