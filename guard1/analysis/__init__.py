"""From batches of frames to rows in the log."""
