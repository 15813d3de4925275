"""Train on real recordings with the defaults, and print the tables of docs/accuracy.md.

`make accuracy` runs this, with `benchmarks/speed` on the path. Finished trainings and BirdNET's outputs
are kept in `build/accuracy`, so a run that was stopped goes on from there.
Delete `build/accuracy/models` to train afresh.
"""

import argparse

from accuracy_table import print_accuracy, print_single_calls
from cpu_tables import print_compressed_times, print_cpu_times
from few_examples import print_few_examples
from retraining import print_retraining
from ten_hours import print_hundred_unlabelled_hours, print_ten_hours
from trained import print_training, warn_of_outdated_models
from twelve_trials import print_eight_birds, print_twelve_trials

from eso_edge.board.cores import usable_cores

TABLES = {
    "training": lambda: print_training(jobs=usable_cores()),
    "trials": print_twelve_trials,
    "eight-birds": print_eight_birds,
    "few-examples": print_few_examples,
    "accuracy": print_accuracy,
    "calls": print_single_calls,
    "retraining": print_retraining,
    "cpu": print_cpu_times,
    "compressed": print_compressed_times,
    "ten-hours": print_ten_hours,
    "unlabelled": print_hundred_unlabelled_hours,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)} (default: all)"
    )
    tables = parser.parse_args().tables or list(TABLES)
    if unknown := set(tables) - set(TABLES):
        parser.error(f"there is no table called {', '.join(sorted(unknown))}")

    warn_of_outdated_models()
    for table in tables:
        TABLES[table]()


if __name__ == "__main__":
    main()
