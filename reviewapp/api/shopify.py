from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from cases.reconciliation import shopify_webhooks
from reviewapp.api.endpoint import Public, answer
from reviewapp.api.stripe import Received

SIGNATURE = "X-Shopify-Hmac-SHA256"


class ShopifyWebhook(Public):
    @extend_schema(
        request=OpenApiTypes.OBJECT,
        parameters=[OpenApiParameter(SIGNATURE, location=OpenApiParameter.HEADER, required=True)],
        responses=Received,
    )
    def post(self, request: Request, workspace: str) -> Response:
        """For Shopify to call. Its signature stands in for a token."""
        shopify_webhooks.receive(slug=workspace, body=request.body, signature=request.headers.get(SIGNATURE, ""))
        return answer(Received())


urlpatterns = [path("shopify/webhooks/<slug:workspace>", ShopifyWebhook.as_view())]
