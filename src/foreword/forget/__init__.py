"""Taking data away with all its copies: erasure, rewinds, expiry, and purging the index and files."""
