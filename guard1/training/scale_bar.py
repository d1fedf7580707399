"""The strip with a scale bar that ZooProcess, the UVP and their kin add below each specimen."""

import cv2
import numpy as np

from guard1.vision.decode import Picture

# In pixels of the original image.
_STRIP_PX = 32
_SHORTEST_BAR_PX = 12
# The strip is printed, so its ground is plain white or black, and its ink is far from that.
_GROUND_GREY = 12
_INK_GREY = 60


def without_scale_bar(picture: Picture) -> Picture:
    """The bar and its lettering can be larger than the animal, and would be taken for it."""
    rows = len(picture.grey)
    strip_top = rows - _STRIP_PX // picture.shrink
    ground = float(np.median(picture.grey[-1]))
    if strip_top < 8 or _GROUND_GREY < ground < 255 - _GROUND_GREY:
        return picture
    ink = (np.abs(picture.grey - np.float32(ground)) > _INK_GREY).view(np.uint8)
    boxes = cv2.connectedComponentsWithStats(ink)[2][1:, :4].tolist()
    in_strip = [box for box in boxes if box[1] >= strip_top]
    is_bar = (
        width * picture.shrink >= _SHORTEST_BAR_PX
        and width >= 2 * height
        # With or without ticks at its ends, a bar is as thick near one end as at its middle and near the other.
        and (bar := ink[top : top + height, left : left + width]).all(axis=1).any()
        and np.ptp(bar[:, width // 6 : -(width // 6) or None].sum(axis=0)) == 0
        for left, top, width, height in in_strip
    )
    if not any(is_bar):
        return picture
    # The strip may be lower than usual, and then the picture reaches into these rows.
    lowest_above = max([strip_top, *(top + height for _, top, _, height in boxes if top < strip_top)])
    kept = min(lowest_above, *(top for _, top, _, _ in in_strip))
    colour = None if picture.colour is None else picture.colour[:kept]
    return picture._replace(grey=picture.grey[:kept], colour=colour, height_px=kept * picture.shrink)
