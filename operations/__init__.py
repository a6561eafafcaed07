"""Where code decides."""
