"""Sessions in PostgreSQL under a hash of their key, so that a copy of the database signs nobody in."""

from typing import Any

from django.contrib.sessions.backends import db
from django.utils import timezone

from operations.base.secrets import fingerprint


class SessionStore(db.SessionStore):
    def _get_session_from_db(self) -> Any:
        key = fingerprint(self.session_key or "")
        if (row := self.model.objects.filter(session_key=key, expire_date__gt=timezone.now()).first()) is None:
            self._session_key = None
        return row

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = fingerprint(row.session_key)
        return row

    def exists(self, session_key: str) -> bool:
        return super().exists(fingerprint(session_key))

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(fingerprint(key))
