"""The table of commands, and the help that lists them."""

from typing import NamedTuple


class Command(NamedTuple):
    """A subcommand. Its module has `add_arguments(parser)` and `run(arguments)`."""

    module: str
    summary: str
    example: str


# Each module imports its heavy libraries inside `run`, so that help is instant.
COMMANDS_BY_JOB = {
    "Make a detector": {
        "train": Command(
            module="eso_edge_train.command",
            summary="train a detector on annotated recordings",
            example="eso-edge train annotated --label gibbon -o models",
        ),
        "export": Command(
            module="eso_edge_export.command",
            summary="turn an ESO run folder into bundles",
            example="eso-edge export results/run -o models",
        ),
        "inspect": Command(
            module="eso_edge.cli.inspect",
            summary="describe a bundle",
            example="eso-edge inspect models/eso --plot bands.png",
        ),
        "evaluate": Command(
            module="eso_edge_bench.evaluate_command",
            summary="score bundles against annotations",
            example="eso-edge evaluate models annotated -o evaluation",
        ),
        "bench": Command(
            module="eso_edge_bench.bench_command",
            summary="compare bundles' accuracy, time, memory and energy",
            example="eso-edge bench models annotated --device pi4 -o comparison",
        ),
    },
    "From recordings to results": {
        "replay": Command(
            module="eso_edge.cli.replay",
            summary="find bouts of calling in recordings",
            example="eso-edge replay models/eso recordings --data-dir data -o bouts.csv",
        ),
        "import": Command(
            module="eso_edge_datasets.importing.command",
            summary="take bouts from BirdNET's or another detector's tables",
            example="eso-edge import results --recordings recordings --data-dir data --min-score 0.25",
        ),
        "review": Command(
            module="eso_edge.cli.review",
            summary="verify bouts in a browser, and measure their precision",
            example="eso-edge review data --target 0.9",
        ),
        "survey": Command(
            module="eso_edge_survey.command",
            summary="turn data folders into tables by site, and a report",
            example="eso-edge survey data --sites sites.csv -o results",
        ),
        "detections": Command(
            module="eso_edge.cli.detections",
            summary="export the bouts or effort of data folders",
            example="eso-edge detections data --verdict yes -o confirmed.csv",
        ),
        "serve": Command(
            module="eso_edge.cli.serve",
            summary="show a recorder or data folders on a status page",
            example="eso-edge serve data",
        ),
    },
    "Run a recorder": {
        "doctor": Command(
            module="eso_edge.cli.doctor",
            summary="check a recorder, or plan its card and battery",
            example="eso-edge doctor recorder.yaml --days 90 --battery-wh 600",
        ),
        "listen": Command(
            module="eso_edge.cli.listen",
            summary="detect live, and keep bouts, clips and effort",
            example="eso-edge listen recorder.yaml",
        ),
        "service": Command(
            module="eso_edge.cli.service",
            summary="print a systemd unit for a recorder",
            example="eso-edge service recorder.yaml | sudo tee /etc/systemd/system/eso-edge.service",
        ),
        "status": Command(
            module="eso_edge.cli.status",
            summary="say whether a recorder works",
            example="eso-edge status recorder.yaml",
        ),
    },
    "Identify individuals in photographs": {
        "identify": Command(
            module="eso_edge_identify.identify_command",
            summary="rank known individuals for photographs",
            example="eso-edge identify reference.npy query.npy ids.csv -o predictions.csv",
        ),
        "score-ids": Command(
            module="eso_edge_identify.score_command",
            summary="score photo-identification with MAP@5",
            example="eso-edge score-ids predictions.csv ids.csv -o report",
        ),
    },
}
COMMANDS = {name: command for commands in COMMANDS_BY_JOB.values() for name, command in commands.items()}


def overview() -> str:
    """What `eso-edge --help` says: the commands, grouped by job."""
    lines = ["Train tiny bioacoustic detectors, and run them on archives and recorders."]
    for job, commands in COMMANDS_BY_JOB.items():
        lines += ["", f"{job}:"]
        lines += [f"  {name:<12}{command.summary}" for name, command in commands.items()]
    return "\n".join(lines)
