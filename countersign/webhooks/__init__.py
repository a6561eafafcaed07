"""Tells a tenant's own systems how operations end, as Standard Webhooks."""
