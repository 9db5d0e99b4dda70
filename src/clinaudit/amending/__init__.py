"""Proposes small edits to a protocol."""
