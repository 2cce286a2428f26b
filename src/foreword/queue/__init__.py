"""Turns at the work: who is next, the lease, retries, and what a job hands back."""
