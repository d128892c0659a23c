from django.apps import AppConfig


class CasesConfig(AppConfig):
    name = "cases"

    def ready(self) -> None:
        # Importing registers their models, tools, policy sections, jobs and auditors.
        from cases import agent, audit, cohorts, escrow, orders, reconciliation, refunds, retention, returning  # noqa: F401
