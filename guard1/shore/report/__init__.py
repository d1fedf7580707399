"""One HTML file about a deployment, or about several side by side, which opens offline."""

from collections.abc import Sequence
from pathlib import Path

from guard1.shore.deployment import Deployment
from guard1.shore.output import writing_output
from guard1.shore.report.compared import Compared
from guard1.shore.report.contents import Contents
from guard1.shore.templating import render


def write_report(deployment: Deployment, out: Path | str, depth_bin_m: float = 10) -> None:
    with writing_output(Path(out), [deployment], "html") as path:
        path.write_text(render("report.html", **Contents(deployment, depth_bin_m).page()), encoding="utf-8")


def write_comparison(deployments: Sequence[Deployment], out: Path | str, depth_bin_m: float = 10) -> None:
    """Each of the others is set against the first."""
    with writing_output(Path(out), deployments, "html") as path:
        compared = Compared([Contents(deployment, depth_bin_m) for deployment in deployments])
        path.write_text(render("comparison.html", compared=compared), encoding="utf-8")
