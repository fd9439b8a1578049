"""The classifier: text preparation, the two stages, calibration and the model folder."""
