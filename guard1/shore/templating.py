"""The templates of the report and the exports. Whatever goes into one is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

# XML allows no way of writing these.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")

_ENVIRONMENT = Environment(
    loader=PackageLoader("guard1.shore"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, /, **values: object) -> str:
    return _CONTROL_CHARACTERS.sub(" ", _ENVIRONMENT.get_template(template).render(values))
