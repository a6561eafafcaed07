"""Signing in. An account belongs to a human and may span tenants; a principal belongs to one tenant."""
