"""Authored, versioned skills, kept apart from memory."""
