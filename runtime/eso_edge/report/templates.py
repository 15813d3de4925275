"""Load a report's template. What is filled into it is escaped, and a name that is missing is an error."""

from collections.abc import Callable, Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from eso_edge.console import counted


def load_template(package: str, name: str, filters: Mapping[str, Callable[..., object]]) -> Template:
    """Beside these `filters`, every template has `counted` and `thousands`."""
    environment = Environment(
        loader=PackageLoader(package, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["counted"] = counted
    environment.filters["thousands"] = lambda number: f"{number:,.0f}"
    environment.filters.update(filters)
    return environment.get_template(name)
