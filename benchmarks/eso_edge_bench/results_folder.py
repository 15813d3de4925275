"""Fill the folder of a run's results, and tell the user what is in it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path

from eso_edge.audio.identity import file_checksum
from eso_edge.console import say
from eso_edge.errors import UsageError
from eso_edge.files.atomic import open_for_text
from eso_edge.files.csv_output import open_for_csv
from eso_edge.files.results import Input, OutputGuard
from eso_edge.names import file_names_for
from eso_edge_bench.inputs import RunInputs
from eso_edge_bench.outputs.metrics import metrics_json
from eso_edge_bench.outputs.tables import (
    BENCH_TABLES,
    EVALUATION_TABLES,
    by_label,
    write_false_alarms,
    write_misses,
    write_table,
)
from eso_edge_bench.outputs.text import summary, summary_of_labels
from eso_edge_bench.results import RunResults
from eso_edge_datasets.layout import REVIEW_SUFFIXES

_METRICS_FILE = "metrics.json"
_LABELS_FILE = "by_label.csv"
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


def _notices(results_by_part: Mapping[str, RunResults]) -> Iterator[str]:
    """What holds for all labels is said once. The rest is said under its label."""
    for_all = set.intersection(*(set(results.notices) for results in results_by_part.values()))
    yield from (notice for notice in next(iter(results_by_part.values())).notices if notice in for_all)
    for part, results in results_by_part.items():
        yield from (f"{part}: {notice}" for notice in results.notices if notice not in for_all)


def _write_json(path: Path, content: object) -> None:
    with open_for_text(path) as file:
        print(json.dumps(content, indent=2, allow_nan=False), file=file)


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
        other_inputs: Sequence[Path | None] = (),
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
        read_files = [
            *annotations,
            *other_inputs,
            inputs.teacher,
            *(file for file in bundle_files if file.stem == "model"),
        ]
        self._guard = OutputGuard(
            "bench" if is_bench else "evaluate",
            overwrite,
            labels=[manifest.label for manifest in inputs.manifests.values()],
            inputs=(Input(file, file_checksum(file)) for file in audio),
            also_read=read_files,
        )
        self._guard.check_folder(path)
        # With one label there is one part, whose name is empty, so its files lie in the folder itself.
        self._folders = file_names_for(inputs.parts)
        names = [
            Path(folder, name)
            for part, folder in self._folders.items()
            for name in self._file_names([key.name for key in inputs.manifests if key.part == part])
        ]
        if "" not in self._folders:
            names += map(Path, [_METRICS_FILE, _LABELS_FILE, *[_REPORT_FILE] * with_report])
        self._guard.check(*(path / name for name in names))

    def _file_names(self, bundle_names: Sequence[str]) -> list[str]:
        names = [_METRICS_FILE, *self._tables]
        for bundle_name in bundle_names:
            names += [bundle_name + suffix for suffix in _WRITERS_BY_REVIEW_SUFFIX]
        if self._with_report:
            names.append(_REPORT_FILE)
            names += map(_events_file, bundle_names)
        return names

    def write(self, results_by_part: Mapping[str, RunResults], jobs: int = 1) -> None:
        """Write all files or none, and print the summary. Other files in the folder stay."""
        sometimes = [*_SOMETIMES_WRITTEN, _LABELS_FILE, *(f"*/{pattern}" for pattern in _SOMETIMES_WRITTEN)]
        with self._guard.folder(self._path, sometimes) as staged:
            for part, results in results_by_part.items():
                folder = staged / self._folders[part]
                folder.mkdir(exist_ok=True)
                if self._with_report:
                    self._write_tables_and_report(results, folder, jobs)
                else:
                    self._write_tables(results, folder)
            if "" not in results_by_part:
                self._write_overview(results_by_part, staged)

        first = next(iter(results_by_part.values()))
        for message in (*first.evaluation.failures, *_notices(results_by_part)):
            say(f"eso-edge: {message}")
        main_file = self._path / (_REPORT_FILE if self._with_report else _METRICS_FILE)
        if "" in results_by_part:
            print(summary(first), flush=True)
            say(f"wrote {main_file} and the tables beside it")
        else:
            print(summary_of_labels(results_by_part), flush=True)
            say(f"wrote {main_file}, and a folder beside it for each label")

    def _write_overview(self, results_by_label: Mapping[str, RunResults], staged: Path) -> None:
        metrics = {
            f"{name}/{label}": figures
            for label, results in results_by_label.items()
            for name, figures in metrics_json(results).items()
        }
        _write_json(staged / _METRICS_FILE, metrics)
        with open_for_csv(staged / _LABELS_FILE) as file:
            write_table(file, by_label(results_by_label), next(iter(results_by_label.values())).machine)
        if self._with_report:
            from eso_edge_bench.report.page import render_index

            with open_for_text(staged / _REPORT_FILE) as file:
                file.write(render_index(results_by_label, self._folders))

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
        _write_json(staged / _METRICS_FILE, metrics_json(results))
        for name, rows_of in self._tables.items():
            with open_for_csv(staged / name) as file:
                write_table(file, rows_of(results), results.machine)
        for case in results.cases:
            for suffix, write in _WRITERS_BY_REVIEW_SUFFIX.items():
                with open_for_text(staged / (case.name + suffix)) as file:
                    write(file, case.model)
