"""The results of `fewfit compare`, as tables, charts and one page."""
