"""`eso-edge evaluate`: score bundles against annotations."""

import argparse

from eso_edge.cli.options import add_backend_option, bounded
from eso_edge_bench.arguments import add_shared_arguments

_MAX_JOBS = 1024


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    add_backend_option(parser)
    parser.add_argument(
        "--jobs", type=bounded(int, 1, _MAX_JOBS), metavar="N", help="processes (default: one a core)"
    )
    parser.add_argument(
        "--no-report",
        action="store_true",
        help="leave out report.html and the TensorBoard events, which need the 'evaluate' extra",
    )


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that `--help` and a usage error need not wait for numpy.
    from eso_edge.board.cores import usable_cores
    from eso_edge_bench.inputs import load_inputs
    from eso_edge_bench.results import RunResults, case_results
    from eso_edge_bench.results_folder import ResultsFolder
    from eso_edge_bench.scoring.audio_scores import PoolRequest
    from eso_edge_bench.scoring.evaluation import evaluate

    inputs = load_inputs(arguments)
    folder = ResultsFolder(
        arguments.output, inputs, overwrite=arguments.overwrite, with_report=not arguments.no_report
    )
    detectors = inputs.load_detectors(backend=arguments.backend)
    backend = next(iter(detectors.values())).backend
    pool = PoolRequest(
        jobs=arguments.jobs or usable_cores(), bundles=list(inputs.bundles.values()), teacher=inputs.teacher
    )
    results = {
        part: RunResults(
            evaluation=evaluation, cases_by_backend={backend: case_results(evaluation, inputs.bundles)}
        )
        for part, evaluation in evaluate(detectors, inputs.datasets, inputs.options, pool).items()
    }
    folder.write(results, pool.jobs)
    return 1 if any(each.evaluation.failures for each in results.values()) else 0
