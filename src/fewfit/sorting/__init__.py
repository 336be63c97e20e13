"""A folder with few labels or none: guesses for it, what to ask, how right it is, and folders."""
