"""`eso-edge doctor`: check a recorder, or plan a deployment."""

import argparse
import sys
import time
from pathlib import Path

from eso_edge.cli.options import bounded
from eso_edge.console import say
from eso_edge.errors import EsoEdgeError, UsageError
from eso_edge.times import parse_time

_MAX_DAYS = 3660
_PLAN_OPTIONS = ("start", "battery_wh", "bouts_per_hour", "data", "bench")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", type=Path, nargs="?", metavar="CONFIG", help="without it, list microphones")
    parser.add_argument(
        "--seconds", type=bounded(float, 1, 120), default=5, help="how long to record (default: 5)"
    )
    plan = parser.add_argument_group("to plan a deployment instead, on any computer")
    plan.add_argument("--days", type=bounded(float, 0.01, _MAX_DAYS), metavar="N", help="how long it lasts")
    plan.add_argument("--start", metavar="DATE", help="when it begins, such as 2027-03-01 (default: now)")
    plan.add_argument("--battery-wh", type=bounded(float, 0.001), metavar="WH", help="the battery's energy")
    plan.add_argument("--bouts-per-hour", type=bounded(float, 0, 3600), metavar="N", help="the expected rate")
    plan.add_argument(
        "--data", type=Path, metavar="DIR", help="an earlier data folder, for bouts and metered watts"
    )
    plan.add_argument("--bench", type=Path, metavar="DIR", help="the results of `bench`, for CPU and watts")


def run(arguments: argparse.Namespace) -> int:
    if arguments.days is not None:
        return _plan(arguments)
    for name in _PLAN_OPTIONS:
        if getattr(arguments, name) is not None:
            raise UsageError(f"--{name.replace('_', '-')} is for a plan, which needs --days")
    return _check(arguments)


def _plan(arguments: argparse.Namespace) -> int:
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.doctor.plan import PlanRequest, plan_deployment

    if arguments.config is None:
        raise UsageError("--days needs a CONFIG to plan for")
    try:
        start_utc = parse_time(arguments.start) if arguments.start else time.time()
    except ValueError as error:
        raise UsageError(f"--start: {error}") from error
    request = PlanRequest(
        days=arguments.days,
        start_utc=start_utc,
        battery_wh=arguments.battery_wh,
        bouts_per_hour=arguments.bouts_per_hour,
        data=arguments.data,
        bench=arguments.bench,
    )
    plan = plan_deployment(load_config(arguments.config), arguments.config.absolute().parent, request)
    for line in plan.lines:
        print(line)
    for fault in plan.faults:
        say(f"eso-edge: {arguments.config}: {fault}")
    return 1 if plan.faults else 0


def _check(arguments: argparse.Namespace) -> int:
    if sys.platform == "win32":
        raise EsoEdgeError("the recorder does not run on Windows; pass --days to plan a deployment")
    from eso_edge.recorder.config.file import load_config
    from eso_edge.recorder.doctor.checks import check_recorder, list_microphones
    from eso_edge.recorder.doctor.results import CheckStatus

    if arguments.config:
        config = load_config(arguments.config)
        results = check_recorder(config, arguments.config.absolute().parent, arguments.seconds)
    else:
        results = list_microphones()
    exit_status = 0
    for result in results:
        print(result, flush=True)
        if result.status is CheckStatus.FAIL:
            exit_status = 1
    return exit_status
