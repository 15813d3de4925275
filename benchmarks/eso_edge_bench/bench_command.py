"""`eso-edge bench`: compare bundles' accuracy, time, memory and energy."""

import argparse
from pathlib import Path

from eso_edge.cli.options import bounded
from eso_edge_bench.arguments import add_shared_arguments

# A meter's readings scatter more than CPU time does, so they need longer.
_LISTENING_WITH_METER_S = 6
_LISTENING_WITHOUT_METER_S = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    group = parser.add_argument_group("measuring")
    group.add_argument(
        "--device", default="host", metavar="NAME", help="a board such as pi4, or a YAML file (default: host)"
    )
    group.add_argument(
        "--birdnet",
        type=Path,
        metavar="FILE",
        help="also measure BirdNET 2.4 on all the audio, from its TFLite file (default: that of --teacher)",
    )
    group.add_argument(
        "--repeats", type=bounded(int, 1, 1000), default=5, metavar="N", help="runs of each case (default: 5)"
    )
    group.add_argument(
        "--run-seconds",
        type=bounded(float, 0, 3600),
        default=1.0,
        metavar="S",
        help="score the test set over and over until a run has lasted this long (default: 1)",
    )
    group.add_argument(
        "--power-seconds",
        type=bounded(int, 0, 3600),
        metavar="S",
        help="how long each run listens at true pace; 0 leaves that out "
        f"(default: {_LISTENING_WITH_METER_S} with a meter, {_LISTENING_WITHOUT_METER_S} without)",
    )
    group.add_argument(
        "--battery-wh",
        type=bounded(float, 0.001),
        default=100.0,
        metavar="WH",
        help="the battery's usable energy (default: 100)",
    )


def run(arguments: argparse.Namespace) -> int:
    # Imported here, so that `--help` and a usage error need not wait for numpy and CodeCarbon.
    from eso_edge.board.devices import load_device
    from eso_edge.board.meters import find_meter
    from eso_edge.board.thermal import throttling
    from eso_edge.detector import load_teacher
    from eso_edge_bench.comparison import compare
    from eso_edge_bench.footprint.measurements import BenchConditions, BenchPlan
    from eso_edge_bench.inputs import load_inputs
    from eso_edge_bench.results_folder import ResultsFolder

    device = load_device(arguments.device)
    birdnet_file = arguments.birdnet or arguments.teacher
    if birdnet_file:
        load_teacher(birdnet_file)  # It refuses any other file now, and not after the evaluation.
    inputs = load_inputs(arguments)
    folder = ResultsFolder(
        arguments.output,
        inputs,
        overwrite=arguments.overwrite,
        with_report=True,
        is_bench=True,
        other_inputs=[Path(arguments.device), birdnet_file],
    )
    meter = find_meter(device.meter)
    listening_s = arguments.power_seconds
    if listening_s is None:
        listening_s = _LISTENING_WITH_METER_S if meter else _LISTENING_WITHOUT_METER_S
    conditions = BenchConditions(
        device=device,
        is_the_device=device.is_this_machine(),
        meter=meter,
        throttling_known=throttling() is not None,
        plan=BenchPlan(
            repeats=arguments.repeats,
            minimum_run_s=arguments.run_seconds,
            listening_s=listening_s,
            battery_wh=arguments.battery_wh,
        ),
    )
    results = compare(inputs, conditions, birdnet_file)
    folder.write(results)
    return 1 if any(each.evaluation.failures for each in results.values()) else 0
