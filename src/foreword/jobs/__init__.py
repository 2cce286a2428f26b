"""Work that spans stages: the nightly runs, reindexing, audits, status and job metrics."""
