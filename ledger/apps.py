from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from ledger.prepared import prepare_if_direct


class LedgerConfig(AppConfig):
    name = "ledger"

    def ready(self) -> None:
        connection_created.connect(prepare_if_direct)
        from ledger import triggers

        # After every migration, because SQLite drops a table's triggers whenever Django remakes the table.
        post_migrate.connect(triggers.install_after_migrate, sender=self)
