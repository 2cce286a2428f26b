"""One attempt at a row of work: its lease, its retries and what it hands back."""
