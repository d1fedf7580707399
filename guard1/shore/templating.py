"""The templates of the report and the exports. Whatever goes into one is escaped."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from guard1 import __version__
from guard1.shore import wording

# XML allows no way of writing these.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")

_ENVIRONMENT = Environment(
    loader=PackageLoader("guard1.shore"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals.update(
    {name: getattr(wording, name) for name in ("counted", "duration", "figure", "when", "whole")}, version=__version__
)


def render(template: str, /, **values: object) -> str:
    return _CONTROL_CHARACTERS.sub(" ", _ENVIRONMENT.get_template(template).render(values))
