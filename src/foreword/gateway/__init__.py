"""The gateway's core: matching a resent history to a session, and reading replies as they pass."""
