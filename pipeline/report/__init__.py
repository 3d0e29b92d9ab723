"""Plots, and the page that collects them. All of it works from stored tables."""
