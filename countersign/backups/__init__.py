"""Backing the database up, and bringing a backup back without sending anything twice."""
