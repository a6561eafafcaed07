"""What can be done: tool contracts, their expressions, destinations' routes and the directory of records."""
