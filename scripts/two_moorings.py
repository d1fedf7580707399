"""Write the material of the worked example in docs/ecology.md: two simulated cards, a CTD's table and chessboards.

    python -m scripts.two_moorings FOLDER

The cards come from a statistical sea, and have no images. So each comes with the labels of a scripted review.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.shore.boards import write_boards
from tests.shore.simulated_log import START_S, Sea, review, write_log
from tests.shore.simulated_taxa import FIELD_OF_VIEW_DEG, Community


def main():
    folder = Path(sys.argv[1])
    for seed, (name, days, per_m3) in enumerate([("north", 45, 0.5), ("south", 38, 1.2)]):
        sea = Sea(days=days, per_m3=per_m3, bloom_sd=0.5, false_positive_rate=0.02, community=Community())
        review(folder / name, write_log(folder / name, sea, seed), 300)
    write_boards(folder / "boards", FIELD_OF_VIEW_DEG, flat_port=False, seed=0)
    hours = np.arange(45 * 24)
    ctd = {
        "Time (UTC)": pd.to_datetime(START_S + 3600 * hours, unit="s"),
        "Salinity (PSU)": (38.1 + 0.1 * np.sin(hours / 150) + 0.02 * np.sin(hours / 2)).round(3),
        "Chlorophyll (mg/m3)": (0.2 + 0.9 * np.exp(-(((hours - 600) / 150) ** 2))).round(2),
    }
    pd.DataFrame(ctd).to_csv(folder / "north" / "ctd.csv", index=False)


if __name__ == "__main__":
    main()
