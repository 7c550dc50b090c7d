"""Renders training samples."""
