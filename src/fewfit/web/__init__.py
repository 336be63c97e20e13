"""The HTTP API and its page. They need the `serve` extra."""
