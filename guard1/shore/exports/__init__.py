"""The deployment in the formats that repositories and other tools read."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Literal

from guard1.errors import InputError
from guard1.shore.bins import Grouping
from guard1.shore.deployment import Deployment
from guard1.shore.exports.request import Request
from guard1.shore.output import writing_output

# The module of each format that is one file, and how that file's name ends.
_FILES = {
    "csv": ("tables", "csv"),
    "netcdf": ("netcdf", "nc"),
    "ecotaxa": ("ecotaxa", "zip"),
    "darwin-core": ("darwin_core", "zip"),
    "coco": ("coco", "json"),
}


def export(
    deployment: Deployment | Sequence[Deployment],
    format_name: str,
    out: Path | str,
    by: Grouping | Literal["object"] = "hour",
    depth_bin_m: float = 10,
) -> list[str]:
    """Write one file, or a folder of figures, which may be of several deployments. Returns notes for its user."""
    deployments = [deployment] if isinstance(deployment, Deployment) else deployment
    if format_name == "figures":
        from guard1.shore.exports.figures import write_figures

        return write_figures(deployments, Path(out), depth_bin_m)
    if format_name not in _FILES:
        raise InputError(f"'{format_name}' is not a format. Use one of: {', '.join(_FILES)}, figures.")
    if len(deployments) != 1:
        raise InputError(f"The {format_name} export is of one deployment. Export each in turn.")
    module, kind = _FILES[format_name]
    request = Request(deployments[0], format_name, by, depth_bin_m)
    with writing_output(Path(out), deployments, kind) as path:
        import_module(f"{__name__}.{module}").write(request, path)
    return list(dict.fromkeys(request.notes))
