"""Summaries of long sessions, and moving memories between tiers."""
