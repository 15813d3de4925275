"""Load the package's HTML and XML templates. What is filled into them is escaped."""

from eso_edge.console import counted
from eso_edge.errors import needs_extra
from eso_edge_survey.wording import duration, long_date

with needs_extra("survey"):
    from jinja2 import Environment, PackageLoader, StrictUndefined, Template


def load_template(name: str) -> Template:
    loader = PackageLoader("eso_edge_survey", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.trim_blocks = True
    environment.lstrip_blocks = True
    environment.filters.update(
        counted=counted,
        long_date=long_date,
        ms_as_duration=lambda milliseconds: duration(milliseconds / 1000),
        thousands=lambda number: f"{number:,.0f}",
    )
    return environment.get_template(name)
