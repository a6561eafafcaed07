"""What every layer needs and none owns: errors, limits, time, JSON, money, secrets and prepared SQL."""
