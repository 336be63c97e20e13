"""Trials of pretrained networks on the same images, and the choice among them."""
