"""Tells those who can act. `gathering` follows the seals into each outbox, and `sending` empties the outboxes."""
