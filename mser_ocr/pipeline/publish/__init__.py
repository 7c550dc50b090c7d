"""Warehouse tables, compaction and retention."""
