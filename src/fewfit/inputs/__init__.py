"""Folders, tables, zips and data frames to labelled sources; the CSV that fewfit writes."""
