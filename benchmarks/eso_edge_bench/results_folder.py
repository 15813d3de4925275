"""Fill the folder of a run's results, and tell the user what is in it."""

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from eso_edge.audio.identity import file_checksum
from eso_edge.bundle.folder import read_manifest
from eso_edge.console import say
from eso_edge.errors import UsageError
from eso_edge.files.atomic import open_for_text
from eso_edge.files.csv_output import open_for_csv
from eso_edge.files.results import Input, OutputGuard
from eso_edge_bench.inputs import RunInputs
from eso_edge_bench.outputs.metrics import metrics_json
from eso_edge_bench.outputs.tables import (
    BENCH_TABLES,
    EVALUATION_TABLES,
    write_false_alarms,
    write_misses,
    write_table,
)
from eso_edge_bench.outputs.text import summary
from eso_edge_bench.results import RunResults
from eso_edge_datasets.layout import REVIEW_SUFFIXES

_METRICS_FILE = "metrics.json"
_REPORT_FILE = "report.html"
_WRITERS_BY_REVIEW_SUFFIX = {
    REVIEW_SUFFIXES["misses"]: write_misses,
    REVIEW_SUFFIXES["false_alarms"]: write_false_alarms,
}
_SOMETIMES_WRITTEN = [
    _REPORT_FILE,
    *BENCH_TABLES,
    "tensorboard/*/events.out.tfevents.eso-edge",
    *(f"*{suffix}" for suffix in _WRITERS_BY_REVIEW_SUFFIX),
]


def _events_file(bundle_name: str) -> str:
    return f"tensorboard/{bundle_name}/events.out.tfevents.eso-edge"


class ResultsFolder:
    """Where a run's results go. Make it before the work: it refuses at once what it could not write."""

    def __init__(
        self,
        path: Path,
        inputs: RunInputs,
        *,
        overwrite: bool,
        with_report: bool,
        is_bench: bool = False,
        other_inputs: Sequence[Path] = (),
    ) -> None:
        self._path = path
        self._with_report = with_report
        self._tables = dict(EVALUATION_TABLES)
        if is_bench:
            self._tables.update(BENCH_TABLES)
        if with_report:
            # A missing extra is to be named now, and not after the work.
            import_module("eso_edge_bench.outputs.events")
            import_module("eso_edge_bench.report.page")

        recordings = [recording for dataset in inputs.datasets for recording in dataset.recordings]
        audio = [recording.audio for recording in recordings]
        annotations = {recording.annotations for recording in recordings if recording.annotations}
        dataset_folders = {file.parent for file in (*audio, *annotations)}
        if path.resolve() in {folder.resolve() for folder in dataset_folders}:
            raise UsageError(f"{path}: holds the dataset's own files; give the results another folder")

        bundle_files = [file for bundle in inputs.bundles.values() for file in bundle.iterdir()]
        # The folder may be a bundle's own, whose earlier results are no inputs.
        read_files = [*annotations, *other_inputs, *(file for file in bundle_files if file.stem == "model")]
        self._guard = OutputGuard(
            "bench" if is_bench else "evaluate",
            overwrite,
            labels=[
                inputs.rule_overrides["label"] or read_manifest(bundle).label
                for bundle in inputs.bundles.values()
            ],
            inputs=(Input(file, file_checksum(file)) for file in audio),
            also_read=read_files,
        )
        self._guard.check_folder(path)
        self._guard.check(*(path / name for name in self._file_names(list(inputs.bundles))))

    def _file_names(self, bundle_names: Sequence[str]) -> list[str]:
        names = [_METRICS_FILE, *self._tables]
        for bundle_name in bundle_names:
            names += [bundle_name + suffix for suffix in _WRITERS_BY_REVIEW_SUFFIX]
        if self._with_report:
            names.append(_REPORT_FILE)
            names += map(_events_file, bundle_names)
        return names

    def write(self, results: RunResults, jobs: int = 1) -> None:
        """Write all files or none, and print the summary. Other files in the folder stay."""
        with self._guard.folder(self._path, _SOMETIMES_WRITTEN) as staged:
            if self._with_report:
                self._write_tables_and_report(results, staged, jobs)
            else:
                self._write_tables(results, staged)

        for message in (*results.evaluation.failures, *results.notices):
            say(f"eso-edge: {message}")
        print(summary(results), flush=True)
        main_file = _REPORT_FILE if self._with_report else _METRICS_FILE
        say(f"wrote {self._path / main_file} and the tables beside it")

    def _write_tables_and_report(self, results: RunResults, staged: Path, jobs: int) -> None:
        # These need the `evaluate` extra, which `--no-report` does without.
        from eso_edge_bench.outputs.events import write_events
        from eso_edge_bench.report.lead_picture import drawing_lead_pictures
        from eso_edge_bench.report.page import render_report

        with drawing_lead_pictures(results.cases_to_deploy, jobs) as wait_for_lead_pictures:
            self._write_tables(results, staged)
            for case in results.cases:
                events = staged / _events_file(case.name)
                events.parent.mkdir(parents=True)
                write_events(results, case, events)
            with open_for_text(staged / _REPORT_FILE) as file:
                file.write(render_report(results, wait_for_lead_pictures))

    def _write_tables(self, results: RunResults, staged: Path) -> None:
        with open_for_text(staged / _METRICS_FILE) as file:
            print(json.dumps(metrics_json(results), indent=2, allow_nan=False), file=file)
        for name, rows_of in self._tables.items():
            with open_for_csv(staged / name) as file:
                write_table(file, rows_of(results), results.machine)
        for case in results.cases:
            for suffix, write in _WRITERS_BY_REVIEW_SUFFIX.items():
                with open_for_text(staged / (case.name + suffix)) as file:
                    write(file, case.model)
