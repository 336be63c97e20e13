"""The analyses of "Detach and unite", each a table or a figure built on episodes."""
