"""From labelled images to a classifier: efforts, embedding, tuning and `learn`."""
