"""The GUARD1 paper's comparison of elastic net, SVM and GP, repeated on ISIIS crops.

    python scripts/benchmarks/table7.py DATA [--plot FILE] [--keep FOLDER]

DATA holds train/isiis.tar.gz and train/isiis-classes.csv.
"""

import argparse
import tempfile
from pathlib import Path

from isiis import guard1, lay_out

PAPER = """The paper's Table 7, on its own images

method                 ACC            TPR            FPR            FNR
elastic-net  0.855 (0.055)  0.825 (0.069)  0.115 (0.081)  0.175 (0.069)
svm          0.847 (0.061)  0.844 (0.084)  0.149 (0.090)  0.155 (0.084)
gp           0.856 (0.045)  0.846 (0.089)  0.135 (0.059)  0.154 (0.089)"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--plot", type=Path, default="feature-occurrence.png")
    parser.add_argument("--keep", type=Path, help="keep the crops in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        crops = lay_out(arguments.data, arguments.keep or Path(scratch)) / "all"
        output, took = guard1("compare", crops, "--positive", "jelly", "--polarity", "dark", "--plot", arguments.plot)
    print(f"{output}\n{PAPER}\n\nIt took {took}.")


if __name__ == "__main__":
    main()
