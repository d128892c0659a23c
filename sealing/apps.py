from django.apps import AppConfig


class SealingConfig(AppConfig):
    name = "sealing"

    def ready(self) -> None:
        from sealing import audit, custody, plans, quarantine, restore  # noqa: F401  (importing registers them)
