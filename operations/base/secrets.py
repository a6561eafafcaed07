"""Keeps secrets unreadable to someone who has the database and not COUNTERSIGN_SECRET_KEY."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac

from operations.base.errors import Unavailable


def _fernet() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("countersign.encryption", "", algorithm="sha256").digest()))


def encrypt(text: str) -> str:
    return _fernet().encrypt(text.encode()).decode()


def decrypt(encrypted: str) -> str:
    try:
        return _fernet().decrypt(encrypted).decode()
    except InvalidToken:
        raise Unavailable(
            "A stored secret was encrypted under another COUNTERSIGN_SECRET_KEY. "
            "Set the earlier key, or apply the workspace file again."
        ) from None


def fingerprint(text: str) -> str:
    """Shows that a secret changed, without letting anyone test guesses at it."""
    return salted_hmac("countersign.fingerprint", text, algorithm="sha256").hexdigest()[:32]
