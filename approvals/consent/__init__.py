"""Links on which a customer with no account approves or declines their own proposal."""
