"""Summaries and tiers."""
