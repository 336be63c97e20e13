"""Named data sets and benchmarks: their layouts, class splits and decoded arrays."""
