"""Rules, and the matching of text against them."""
