"""The fitted model, its file format and its export."""
