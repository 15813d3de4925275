"""Fill the report's template. Pictures go inside the page, and users' text stays text."""

from base64 import b64encode
from collections.abc import Iterator
from io import BytesIO
from itertools import groupby
from typing import TYPE_CHECKING

from eso_edge.bundle.chromosome_plot import plot_chromosome
from eso_edge.errors import needs_extra
from eso_edge_bench.outputs.comparison_table import comparison_table, number
from eso_edge_bench.outputs.text import conclusions, describe_test
from eso_edge_bench.report.plots import bundle_colours, plot_memory, plot_sweep
from eso_edge_bench.results import Figures, Results
from eso_edge_bench.scoring.bootstrap import RESAMPLES
from eso_edge_bench.scoring.evaluation import ModelResult

with needs_extra("evaluate"):
    from jinja2 import Environment, PackageLoader, StrictUndefined

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FILES_SHOWN = 200
_HEADLINES = ("f1", "parameters", "flops", "size_bytes", "inference_s", "peak_ram_mb")


def render_report(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader("eso_edge_bench.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters["number"] = number
    environment.filters["percent"] = lambda share: "–" if share is None else f"{100 * share:.1f}"
    tables = {backend: list(comparison_table(cases)) for backend, cases in results.cases.items()}
    main_table = {line.measure.key: line for line in next(iter(tables.values()))}
    return environment.get_template("report.html").render(
        run=results.run,
        metrics=results.metrics,
        colours=bundle_colours(results),
        test=describe_test(results),
        conclusions=list(conclusions(results)),
        headlines=[main_table[key] for key in _HEADLINES if key in main_table],
        tables={
            backend: [(section, list(group)) for section, group in groupby(lines, lambda line: line.section)]
            for backend, lines in tables.items()
        },
        chromosomes=list(_chromosomes(results)),
        sweep=_embedded(plot_sweep(results)),
        memory=_embedded(plot_memory(results)) if results.memory else None,
        files=_worst_files(results.metrics),
        resamples=RESAMPLES,
    )


def _embedded(figure: "Figure") -> str:
    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=170)
    return f"data:image/png;base64,{b64encode(picture.getvalue()).decode()}"


def _chromosomes(results: Results) -> Iterator[tuple[str, str]]:
    for name, model in results.evaluation.models.items():
        if model.manifest.kind != "baseline" or len(results.bundles) == 1:
            yield name, _embedded(_plot_over_a_call(model))


def _plot_over_a_call(model: ModelResult) -> "Figure":
    """Over the annotated call that the model is surest of, else over its best window."""
    best = (-1.0, 0, 0)
    for index, file in enumerate(model.files):
        last = len(file.probabilities) - 1
        for call in file.calls if last >= 0 else ():
            start = min(last, max(0, round((call.start_s + call.end_s - model.rules.window_s) / 2)))
            best = max(best, (float(file.probabilities[start]), index, start))
    file = model.files[best[1]]
    if not len(file.probabilities):
        return plot_chromosome(model.detector)
    start_s = best[2] if best[0] >= 0 else None
    return plot_chromosome(model.detector, file.source.path, start_s=start_s, channel=file.source.channel)


def _worst_files(metrics: dict[str, Figures]) -> list[str]:
    by_file = [figures["by_file"] for figures in metrics.values()]
    worst = sorted(by_file[0], key=lambda file: -sum(c[file]["fp"] + c[file]["fn"] for c in by_file))
    return worst[:MOST_FILES_SHOWN]
