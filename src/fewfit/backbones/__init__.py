"""Encoders, with their preprocessing and weight files."""
