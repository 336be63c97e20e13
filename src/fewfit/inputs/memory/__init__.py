"""Labelled images that Python holds: lists, frames and data sets. No library is imported."""
