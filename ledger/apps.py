from django.apps import AppConfig
from django.db.models.signals import post_migrate


class LedgerConfig(AppConfig):
    name = "ledger"

    def ready(self) -> None:
        from ledger import triggers

        # After every migration, because SQLite drops a table's triggers whenever Django remakes the table.
        post_migrate.connect(triggers.install_after_migrate, sender=self)
