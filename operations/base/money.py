"""Amounts, which are whole numbers of a currency's minor unit."""

from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache

from babel import numbers


@lru_cache(maxsize=512)
def decimal_places(currency: str) -> int:
    if not numbers.is_currency(currency):
        raise ValueError(f"{currency!r} is not an ISO 4217 currency code, such as USD")
    return numbers.get_currency_precision(currency)


@lru_cache(maxsize=512)
def _symbol(currency: str) -> str:
    return numbers.get_currency_symbol(currency, locale="en_US")


def money(minor: int, currency: str) -> str:
    """As Babel writes it in US English, without its cost of parsing a pattern each time."""
    major = Decimal(abs(minor)).scaleb(-(places := decimal_places(currency)))
    return f"{'-' if minor < 0 else ''}{_symbol(currency)}{major:,.{places}f}"


def to_minor(major: float | int | str, currency: str) -> int:
    # Through str, because 19.99 * 100 is 1998.999… in binary.
    minor = Decimal(str(major)).scaleb(decimal_places(currency)).to_integral_value(ROUND_HALF_UP)
    if not minor.is_finite() or abs(minor) >= 2**63:  # Making an integer of "1e999999" would take a minute.
        raise ValueError("this is not an amount that can be counted")
    return int(minor)
