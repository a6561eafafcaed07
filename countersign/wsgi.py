from django.core.wsgi import get_wsgi_application

import countersign.celery  # noqa: F401  (The bell sends through this app.)

application = get_wsgi_application()
