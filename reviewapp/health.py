"""Whether the gate is keeping up."""

from django.http import HttpRequest, JsonResponse
from django.urls import path

from ledger import tree


def healthz(request: HttpRequest) -> JsonResponse:
    head = tree.latest_checkpoint()
    return JsonResponse({"ok": True, "checkpoint": head and head.size})


urlpatterns = [path("healthz", healthz)]
