"""Where people decide afterwards."""
