from django.urls import include, path

from reviewapp import health
from reviewapp.api import observations, permits

handler400 = "reviewapp.admin.errors.bad_request"
handler500 = "reviewapp.admin.errors.server_error"

urlpatterns = [
    path("api/v1/", include("reviewapp.api.urls")),
    path("v1/traces", observations.Traces.as_view()),
    path(".well-known/jwks.json", permits.Keys.as_view()),
    *health.urlpatterns,
    path("", include("reviewapp.admin.urls")),
]
