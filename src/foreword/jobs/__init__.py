"""Running queued work, whatever carries it."""
