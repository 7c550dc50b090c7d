"""Finds text lines."""
