"""Assembly of the append-only prompt, and its receipts."""
