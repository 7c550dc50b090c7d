"""Reads detected lines."""
