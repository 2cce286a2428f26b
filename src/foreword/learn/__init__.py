"""Evaluating recall and fitting rankers."""
