"""Converts catalogue exports to listing rows."""
