"""A few labelled images in; an accurate classifier out, with an honest estimate."""
