"""How well `guard1 calibrate` recovers the field of view from rendered chessboards.

    python -m scripts.benchmarks.chessboards [--sets 2]

Each set is ten pictures of 640 × 480 px, with blur, noise, vignetting and JPEG's losses.
Rays are traced through the port.
"""

import argparse
import tempfile
from pathlib import Path

from guard1.shore.chessboard import find_board, fit_lens
from tests.shore.boards import write_boards

LENSES = [(35, False), (54, False), (90, False), (54, True), (75, True), (100, True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sets", type=int, default=2, help="for each lens")
    options = parser.parse_args()
    print("in air  port  in water   found    error")
    errors = []
    for index, (air_deg, flat_port) in enumerate(LENSES * options.sets):
        with tempfile.TemporaryDirectory() as scratch:
            true_deg, _ = write_boards(Path(scratch), air_deg, flat_port, seed=2000 + index, count=10)
            boards = [board for path in sorted(Path(scratch).iterdir()) if (board := find_board(path))]
        found_deg = fit_lens(boards).field_of_view_deg
        errors.append(found_deg / true_deg - 1)
        print(f"{air_deg:5}°  {'flat' if flat_port else 'dome'} {true_deg:8.2f}° {found_deg:6.2f}° {errors[-1]:+8.2%}")
    print(f"The largest error is {max(map(abs, errors)):.2%}.")


if __name__ == "__main__":
    main()
