"""Rule files: TOML, word lists and spreadsheets."""
