from django.urls import include, path

from reviewapp import health
from reviewapp.api import permits

urlpatterns = [
    path("api/v1/", include("reviewapp.api.urls")),
    path(".well-known/jwks.json", permits.Keys.as_view()),
    *health.urlpatterns,
    path("", include("reviewapp.admin.urls")),
]
