from django.http import HttpResponse
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from ledger import keys, tree
from reviewapp.api.endpoint import Public
from sealing.refusals import NotFound

TEXT = {(200, "text/plain"): str}


class LatestCheckpoint(Public):
    @extend_schema(responses=TEXT)
    def get(self, request: Request) -> HttpResponse:
        if (checkpoint := tree.latest_checkpoint()) is None:
            raise NotFound("checkpoint")
        return _text(checkpoint.note)


class Key(Public):
    @extend_schema(responses=TEXT)
    def get(self, request: Request) -> HttpResponse:
        return _text(f"{keys.log_signer().verifier}\n")


def _text(content: str) -> HttpResponse:
    return HttpResponse(content, content_type="text/plain; charset=utf-8")


urlpatterns = [path("ledger/checkpoint", LatestCheckpoint.as_view()), path("ledger/key", Key.as_view())]
