"""Sends what the gate has claimed, once, and finds out what became of it."""
