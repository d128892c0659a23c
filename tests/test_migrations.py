from io import StringIO

from django.core.management import call_command


def test_the_migrations_describe_the_models(db):
    call_command("makemigrations", "--check", "--dry-run", stdout=(said := StringIO()))
    assert said.getvalue().strip() == "No changes detected"
