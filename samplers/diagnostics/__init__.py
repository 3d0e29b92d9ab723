"""Mixing diagnostics on plain arrays."""
