"""Who is calling, and what they may do: tenants, principals, the permission matrix, delegations and tokens."""
