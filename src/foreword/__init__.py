"""Foreword: a memory service for LLM agents."""
