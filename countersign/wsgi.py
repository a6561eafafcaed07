from django.core.wsgi import get_wsgi_application

_pages = get_wsgi_application()

from countersign import shortcut  # noqa: E402  (It needs Django set up.)

application = shortcut.around(_pages)
