"""A model for other places: a web page, and the Hugging Face Hub."""
