"""Load the package's HTML and XML templates. What is filled into them is escaped."""

from collections.abc import Callable

from eso_edge.errors import needs_extra
from eso_edge_survey.wording import duration, long_date

with needs_extra("survey"):
    from jinja2 import Template

    from eso_edge.report import page as templates


def load_template(name: str) -> Template:
    filters: dict[str, Callable[..., object]] = {
        "long_date": long_date,
        "ms_as_duration": lambda milliseconds: duration(milliseconds / 1000),
    }
    return templates.load_template("eso_edge_survey", name, filters)
