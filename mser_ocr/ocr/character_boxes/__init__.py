"""Computes a bounding box for each recognised character."""
