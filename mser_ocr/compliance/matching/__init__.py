"""Finds the matches of the rules in the text of one image."""
