"""YOLOv3, YOLOv3-tiny and YOLOv3-dense: detectors that name the animals in a whole frame."""
