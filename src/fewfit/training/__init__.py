"""One training loop, with its objectives, batches, recipes and run folders."""
