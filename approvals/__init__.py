"""Where people decide beforehand."""
