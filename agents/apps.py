from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "agents"

    def ready(self) -> None:
        from agents import adapters, children, replay, replies  # noqa: F401  (importing registers them)
