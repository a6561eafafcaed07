from django.core.wsgi import get_wsgi_application

import countersign.celery  # noqa: F401  (The bell sends through this app.)

_pages = get_wsgi_application()

from countersign import shortcut  # noqa: E402  (It needs Django set up.)

application = shortcut.around(_pages)
