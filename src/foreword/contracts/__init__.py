"""Requests, replies and tool definitions that the service and the client share. Nothing heavy."""
