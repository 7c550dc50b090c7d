"""Matches stored text against the rules and tracks the state of each hit."""
