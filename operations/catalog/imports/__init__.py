"""Brings many records into the directory at once, from a file or a call: all of them or none."""
