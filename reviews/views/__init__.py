"""The pages of manual review, and of corrections."""
