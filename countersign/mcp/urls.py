from django.urls import re_path

from countersign.mcp.views import serve

urlpatterns = [re_path(r"^mcp/?$", serve)]
