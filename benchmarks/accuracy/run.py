"""Train on real recordings with the defaults, and print the tables of docs/accuracy.md.

`make accuracy` runs this, with `benchmarks/speed` on the path. Finished trainings and BirdNET's outputs
are kept in `build/accuracy`, so a run that was stopped goes on from there.
Delete `build/accuracy/models` to train afresh.
"""

import argparse
from pathlib import Path

from accuracy_table import print_accuracy
from cpu_tables import print_cpu_times, print_replay_speed
from retraining import print_retraining
from ten_hours import print_hundred_unlabelled_hours, print_ten_hours
from trained import print_training, warn_of_outdated_models
from twelve_trials import print_twelve_trials

from eso_edge.board.cores import usable_cores

TABLES = ("training", "trials", "accuracy", "retraining", "cpu", "replay", "ten-hours", "unlabelled")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--eso-python", type=Path, required=True, help="a Python that has the eso package")
    parser.add_argument("--birdnet-python", type=Path, required=True, help="a Python that has birdnetlib")
    parser.add_argument(
        "tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)} (default: all)"
    )
    arguments = parser.parse_args()
    tables = arguments.tables or TABLES
    if unknown := set(tables) - set(TABLES):
        parser.error(f"there is no table called {', '.join(sorted(unknown))}")

    warn_of_outdated_models()
    if "training" in tables:
        print_training(jobs=usable_cores())
    if "trials" in tables:
        print_twelve_trials(arguments.birdnet_python)
    if "accuracy" in tables:
        print_accuracy(arguments.birdnet_python)
    if "retraining" in tables:
        print_retraining()
    if "cpu" in tables:
        print_cpu_times(arguments.birdnet_python)
    if "replay" in tables:
        print_replay_speed(arguments.eso_python)
    if "ten-hours" in tables:
        print_ten_hours()
    if "unlabelled" in tables:
        print_hundred_unlabelled_hours()


if __name__ == "__main__":
    main()
