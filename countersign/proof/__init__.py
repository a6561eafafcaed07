"""Shows that the guarantees hold, on real processes and throw-away data: the drill and the fault campaign."""
