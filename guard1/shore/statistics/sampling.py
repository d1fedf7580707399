"""What a reviewer is shown, and in which order.

Each thing has a lottery ticket, which follows from its picture and its place there, and low tickets come first. So the
order is the same each time, and the samples for two models share as many objects as they can.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from guard1.logbook import shore_queries
from guard1.logbook.stored_files import ticket
from guard1.records import Verdict
from guard1.shore.deployment import Deployment, Floats
from guard1.shore.statistics.bands import NEAR_SCORE, Band, bands_of

MAX_OBJECTS = 5000
MAX_UNCERTAIN = 2000
MAX_FRAMES = 1000
PERIODS = 8

# Counted objects are few and matter most; a rejected object with a low score is seldom an animal.
_BAND_SHARES = {Band.COUNTED: 0.5, Band.SET_ASIDE: 0.1, Band.NEAR: 0.22, Band.FAR: 0.18}
# Objects share a ticket if their middles lie in the same square of a grid, with this many squares along the frame.
_SQUARES = 16
# Objects with a lower ticket are never offered in groups, and so are left for the random sample.
_RESERVED = 0.5
# Bounds memory. Beyond it, the rejects with low scores are drawn from a share of the frames.
_MOST_REJECTS = 200_000


class Pick(NamedTuple):
    row: int
    number: int
    band: int
    is_reserved: bool


class Lottery:
    """Another `seed` gives other tickets, as benchmarks need."""

    def __init__(self, deployment: Deployment, seed: int = 0) -> None:
        frames = deployment.frames
        hashes = deployment.frame_column("sha256")
        keys = pd.util.hash_array(hashes, hash_key=f"{seed:016}")
        self._frames = frames[["light", "doubtful"]].assign(
            row=frames.index, period=frames.index * PERIODS // len(frames), ticket=keys / 2**64
        )
        # A row that was restored from counts.csv has no hash, by which a label could name it.
        is_named = frames["usable"].to_numpy() & (hashes != "")
        self._is_fair = is_named & _fairly_kept(frames, self._frames.groupby(["light", "doubtful", "period"]), hashes)

        share = _MOST_REJECTS / max(frames["rejected"].sum(), 1)
        objects = deployment.of_usable_frames(shore_queries.objects_to_review, NEAR_SCORE, float(share))
        objects = objects[is_named[objects["row"]]].astype({"score": float, "weight": float})
        rows = objects["row"].to_numpy()
        square_px = frames[["width_px", "height_px"]].max(axis=1).fillna(_SQUARES).to_numpy()[rows] / _SQUARES
        squares = objects["x_px"] // square_px + _SQUARES * (objects["y_px"] // square_px)
        tickets = pd.util.hash_array(keys[rows] + squares.to_numpy(np.uint64)) / 2**64
        self._objects = objects.assign(
            **{name: self._frames[name].to_numpy()[rows] for name in ("light", "doubtful", "period")},
            band=bands_of(objects),
            # A sampled reject stands for several, and is that much likelier to be drawn.
            ticket=tickets / objects["weight"],
            is_reserved=tickets < _RESERVED,
            has_image=frames["has_image"].to_numpy()[rows],
        )

    def random_objects(self, limit: int = MAX_OBJECTS) -> list[Pick]:
        """Any number of these, from the first on, is a random sample stratified by band, light, period and quality."""
        objects = self._objects
        # An object without a crop file can only be cut from its frame.
        objects = objects[(objects["band"] < Band.NEAR) | self._is_fair[objects["row"]]].sort_values("ticket")
        strata = objects.groupby(["band", "light", "doubtful", "period"])
        # By the square root of its size, a quiet stratum gets its turn beside a bloom.
        claims = np.sqrt(strata["weight"].transform("sum"))
        in_band = (claims / strata["weight"].transform("size")).groupby(objects["band"]).transform("sum")
        rates = objects["band"].map(_BAND_SHARES).astype(float) * claims / in_band
        return _picks(objects.iloc[np.argsort(_ranks(strata) / rates.to_numpy())[:limit]])

    def random_frames(self) -> list[int]:
        """Rows of frames, chosen without regard to what was found in them. Those of one light are equally likely."""
        frames = self._frames[self._is_fair].sort_values("ticket")
        strata = frames.groupby(["light", "doubtful", "period"])
        rates = strata["row"].transform("size") / np.sqrt(frames.groupby("light")["row"].transform("size"))
        rows: list[int] = frames["row"].iloc[np.argsort(_ranks(strata) / rates.to_numpy())[:MAX_FRAMES]].tolist()
        return rows

    def uncertain_objects(self) -> list[Pick]:
        """For training. Those whose score is nearest to one half come first."""
        objects = self._objects
        has_picture = objects["has_image"] | (objects["band"] < Band.NEAR)
        objects = objects[has_picture & ~objects["is_reserved"] & (objects["verdict"] != Verdict.STATIC)]
        order = np.lexsort((objects["ticket"], (objects["score"] - 0.5).abs()))
        return _picks(objects.iloc[order[:MAX_UNCERTAIN]])


def _picks(objects: pd.DataFrame) -> list[Pick]:
    return [Pick(*pick) for pick in objects[list(Pick._fields)].itertuples(index=False)]


def _ranks(strata: pd.api.typing.DataFrameGroupBy) -> Floats:
    """Each member's place in its stratum, from a random start between 0 and 1: the last digits of the first ticket."""
    return np.asarray(strata.cumcount() + strata["ticket"].transform("first") * 1e6 % 1, float)


def _fairly_kept(
    frames: pd.DataFrame, strata: pd.api.typing.DataFrameGroupBy, hashes: NDArray[np.object_]
) -> NDArray[np.bool_]:
    """Frames whose image is there, and is not there because of what it shows.

    A filling disk has a lottery of its own. These are the frames whose ticket in it is lower than that of every frame
    of their stratum that has lost its image.
    """
    gone = frames["usable"] & ~frames["has_image"]
    if not gone.any():
        return np.asarray(frames["has_image"], bool)
    tickets = pd.Series(map(ticket, hashes), frames.index)
    lowest_gone = tickets.where(gone, np.inf).groupby(strata.ngroup()).transform("min")
    return np.asarray(frames["has_image"] & (tickets < lowest_gone), bool)
