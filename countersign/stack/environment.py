"""Checks the settings in the environment before anything is started on them."""

from collections.abc import Callable, Mapping
from urllib.parse import urlsplit

from countersign.stack.errors import CannotStart

SHORTEST_SECRET_KEY = 32


def _is_database_url(value: str) -> bool:
    url = urlsplit(value)
    several_hosts = "," in url.netloc.rpartition("@")[2]
    return url.scheme in {"postgres", "postgresql"} and len(url.path) > 1 and (several_hosts or url.port != 0)


def _is_broker_url(value: str) -> bool:
    url = urlsplit(value)
    if url.scheme == "redis+socket":
        return bool(url.path)
    number = url.path.strip("/") or "0"
    return url.scheme in {"redis", "rediss"} and bool(url.hostname) and url.port != 0 and number.isdecimal()


def _is_origin(value: str) -> bool:
    url = urlsplit(value)
    extras = url.path.strip("/") or url.query or url.fragment or url.username
    return url.scheme in {"http", "https"} and bool(url.hostname) and url.port != 0 and not extras


RULES: dict[str, tuple[Callable[[str], bool], str]] = {
    "DATABASE_URL": (_is_database_url, "a URL like postgresql://user:password@host:5432/name"),
    "BROKER_URL": (_is_broker_url, "a URL like redis://host:6379/0, rediss://host:6379/0 or redis+socket:///path"),
    "COUNTERSIGN_URL": (_is_origin, "an address with no path, like https://countersign.example.com"),
    "COUNTERSIGN_SECRET_KEY": (
        lambda value: len(value) >= SHORTEST_SECRET_KEY,
        f"at least {SHORTEST_SECRET_KEY} random characters",
    ),
    "COUNTERSIGN_POOL_SIZE": (lambda value: int(value) >= 2, "a whole number, 2 or more"),
    "COUNTERSIGN_DEMO": (lambda value: value.lower() in {"true", "false", "1", "0"}, "true or false"),
}


def check(environment: Mapping[str, str]) -> None:
    """Name each bad setting, but never its value, which may hold a password."""
    problems = [
        f"{name} must be {expected}."
        for name, (accepts, expected) in RULES.items()
        if environment.get(name) and not _passes(accepts, environment[name])
    ]
    if problems:
        raise CannotStart("\n".join(problems))


def _passes(accepts: Callable[[str], bool], value: str) -> bool:
    try:
        return accepts(value)
    except ValueError:
        return False
