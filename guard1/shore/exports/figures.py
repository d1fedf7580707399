"""The report's plots for a paper: each as SVG and PDF at a journal's width, with its numbers, and the methods."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import vl_convert

from guard1.errors import InputError
from guard1.shore.deployment import Deployment
from guard1.shore.exports.methods import comparison_methods, methods
from guard1.shore.exports.tables import csv_text
from guard1.shore.output import writing_output
from guard1.shore.report.compared import Compared
from guard1.shore.report.contents import Contents
from guard1.shore.report.plot import COLUMN_PX, PAGE_PX, Figure


def write_figures(deployments: Sequence[Deployment], out: Path, depth_bin_m: float) -> list[str]:
    """With several deployments, each gets a folder inside `out`, beside their comparison. Returns notes."""
    if out.is_file() or (out.suffix.lower() in (".pdf", ".svg", ".zip") and not out.exists()):
        raise InputError(f"Figures are several files, and {out} is no folder. Give --out the name of a folder.")
    each = [Contents(deployment, depth_bin_m) for deployment in deployments]
    files: dict[Path, bytes] = {}
    notes: list[str] = []
    folders = [Path()]
    if len(each) > 1:
        compared = Compared(each)
        notes += compared.cautions()
        folders = [
            Path(re.sub(r"[^\w-]+", "_", f"{number}-{name[:60]}")) for number, name in enumerate(compared.names, 1)
        ]
        files |= _files(compared.figures, comparison_methods(compared))
        files[Path("ratios.csv")] = csv_text(compared.ratios).encode()
    for folder, contents in zip(folders, each, strict=True):
        files |= {folder / name: content for name, content in _files(contents.figures, methods(contents))}
        notes += contents.ecology.water.notes + contents.abundance.notes()
        if contents.ecology.whole["status"] == "unvalidated":
            notes.append(
                f"The counts of {contents.deployment.folder} are unvalidated. {contents.abundance.review.advice()}"
            )
    for name, content in files.items():
        with writing_output(out / name, deployments) as path:
            path.write_bytes(content)
    return notes


def _files(figures: Mapping[str, Figure], paragraph: str) -> Iterator[tuple[Path, bytes]]:
    for name, figure in figures.items():
        svg = str(figure.svg(PAGE_PX if figure.is_wide else COLUMN_PX))
        yield Path(f"{name}.svg"), svg.encode()
        yield Path(f"{name}.pdf"), _pdf(svg)
        yield Path(f"{name}.csv"), csv_text(figure.numbers).encode()
    yield Path("captions.txt"), "".join(f"{name}: {figure.caption}\n" for name, figure in figures.items()).encode()
    yield Path("methods.txt"), paragraph.encode()


def _pdf(svg: str) -> bytes:
    # The converter would enlarge a size in millimetres by a third. It takes a bare number for points.
    in_points = re.sub(r'"([\d.]+)mm"', lambda size: f'"{float(size[1]) * 72 / 25.4:.2f}"', svg, count=2)
    return vl_convert.svg_to_pdf(in_points)
