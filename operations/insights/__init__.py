"""Evidence for widening or narrowing automation: tallies, drift alerts, replay and autonomy."""
