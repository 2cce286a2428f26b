"""OpenTelemetry spans for requests, stages and jobs."""
