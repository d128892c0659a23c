from django.urls import path
from rest_framework.response import Response

from config.urls import urlpatterns as product
from reviewapp.api.endpoint import Endpoint


class Empty(Endpoint):
    def post(self, request):
        return Response({})


urlpatterns = [path("api/v1/empty", Empty.as_view()), *product]
