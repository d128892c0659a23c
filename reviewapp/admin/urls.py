import pkgutil
from importlib import import_module

from django.urls import path
from django.views.generic import RedirectView

from reviewapp import admin
from reviewapp.admin.site import site

for module in pkgutil.iter_modules(admin.__path__, f"{admin.__name__}."):
    import_module(module.name)

urlpatterns = [path("", RedirectView.as_view(pattern_name="admin:index")), path("admin/", site.urls)]
