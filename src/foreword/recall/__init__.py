"""The read path: candidates, features, scores."""
