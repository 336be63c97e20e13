"""Carrying calls and images to a Ray cluster."""
