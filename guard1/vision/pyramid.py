"""A frame at every power-of-two reduction, in the channels that segmentation searches."""

import cv2
import numpy as np

from guard1.config.vision import Channel, Polarity
from guard1.vision.arrays import Colour, Floats, Grey
from guard1.vision.decode import shrunk


class Pyramid:
    """`pyramid[shrink]` is grey. With the dark polarity it is inverted, so that animals are bright."""

    def __init__(self, pixels: Grey | Colour, polarity: Polarity = "bright") -> None:
        self._levels = {1: pixels if polarity == "bright" else cv2.bitwise_not(pixels)}
        self._greys: dict[int, Grey] = {}
        self.size_px = pixels.shape[1], pixels.shape[0]

    def __getitem__(self, shrink: int) -> Grey:
        if shrink not in self._greys:
            pixels = self.pixels(shrink)
            self._greys[shrink] = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
        return self._greys[shrink]

    def pixels(self, shrink: int) -> Grey | Colour:
        """In colour, if the frame is."""
        if shrink not in self._levels:
            self._levels[shrink] = shrunk(self.pixels(shrink // 2), 2)
        return self._levels[shrink]

    @staticmethod
    def shrinks_for(steps_px: Floats) -> Floats:
        """The level about as fine as each step between samples, so that thin tentacles do not fall between them."""
        return np.asarray(2 ** np.log2(np.maximum(steps_px * 1.3, 1)).astype(int))

    def channel(self, name: Channel, shrink: int) -> Grey:
        """A picture in which what the channel looks for is bright."""
        if name == "red":
            return cv2.extractChannel(cv2.cvtColor(self.pixels(shrink), cv2.COLOR_BGR2YCrCb), 1)
        return self[shrink] if name == "bright" else cv2.bitwise_not(self[shrink])
