"""Targets whose truth is known: factor graphs, colorings and Poisson-Gamma models."""
