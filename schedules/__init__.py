"""When each job runs."""
