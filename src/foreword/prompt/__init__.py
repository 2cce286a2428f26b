"""Planning the append-only prompt, and its receipts. `context.py` lists the steps."""
