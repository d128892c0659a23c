from typing import Any

from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework.request import Request

from reviewapp.api import (
    actions,
    cases,
    children,
    escrow,
    helpdesk,
    ledger,
    observations,
    permits,
    replies,
    resolutions,
    runs,
    shopify,
    stripe,
    tools,
    workspace,
)
from reviewapp.api.endpoint import Public
from sealing.refusals import NotFound


class NoRoute(Public):
    schema = None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise NotFound("route")


_MODULES = (
    cases,
    runs,
    tools,
    replies,
    children,
    actions,
    resolutions,
    permits,
    escrow,
    observations,
    workspace,
    ledger,
    stripe,
)
urlpatterns = [
    *(route for module in _MODULES for route in module.urlpatterns),
    *shopify.urlpatterns,
    *helpdesk.urlpatterns,
    path("schema", SpectacularJSONAPIView.as_view()),
    re_path("", NoRoute.as_view()),
]
