"""Pure functions on arrays: from image bytes to measured regions."""
