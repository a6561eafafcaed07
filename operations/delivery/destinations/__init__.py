"""The types of destination. A module named after its type gives a `Destination` subclass as `Settings`."""
