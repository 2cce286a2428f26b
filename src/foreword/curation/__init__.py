"""What people do to memory by hand, across stages: edits, deletes, undo, feedback and review."""
