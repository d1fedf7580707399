"""A frame at every power-of-two reduction, turned so that animals are bright."""

import cv2

from guard1.config.vision import Polarity
from guard1.vision.arrays import Grey
from guard1.vision.decode import shrunk


class Pyramid:
    def __init__(self, grey: Grey, polarity: Polarity = "bright") -> None:
        self._levels = {1: grey if polarity == "bright" else cv2.bitwise_not(grey)}

    def __getitem__(self, shrink: int) -> Grey:
        if shrink not in self._levels:
            self._levels[shrink] = shrunk(self[shrink // 2], 2)
        return self._levels[shrink]
