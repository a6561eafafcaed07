"""Workspace files: a tenant's roles, principals, destinations, records and tools, as YAML."""
