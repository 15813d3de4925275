"""Load a report's template. What is filled into it is escaped, and a name that is missing is an error."""

from collections.abc import Callable, Mapping

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined, Template

from eso_edge.console import counted


def load_template(package: str, name: str, filters: Mapping[str, Callable[..., object]]) -> Template:
    """A template of `package`, which finds this folder's as `shared/page.html` and `shared/parts.html`.

    Beside these `filters`, every template has `counted`, `thousands` and `sentence`.
    """
    shared = PrefixLoader({"shared": PackageLoader("eso_edge.report", ".")})
    environment = Environment(
        loader=ChoiceLoader([shared, PackageLoader(package, ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["counted"] = counted
    environment.filters["thousands"] = lambda number: f"{number:,.0f}"
    environment.filters["sentence"] = lambda text: f"{text[:1].upper()}{text[1:].rstrip('.')}."
    environment.filters.update(filters)
    return environment.get_template(name)
