"""Held-out scoring: folds, episodes and calibration."""
