from operations.base.errors import Refusal


class CannotStart(Refusal):
    """A setting, a service or a process is not as the start needs it."""
