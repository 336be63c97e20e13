"""From images to features: fast, cached, and without torch once a network is compiled."""
