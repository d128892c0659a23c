from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "reviewapp"

    def ready(self) -> None:
        from reviewapp import notifications  # noqa: F401  (importing registers them)
        from reviewapp.api import idempotency  # noqa: F401
