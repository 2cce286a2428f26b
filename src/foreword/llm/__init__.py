"""Calls to a language model."""
