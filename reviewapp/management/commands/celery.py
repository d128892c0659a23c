import os
import sys
from pathlib import Path

from django.conf import settings
from django.core.management import BaseCommand

import reviewapp


class Command(BaseCommand):
    help = "Run a Celery worker or beat. The arguments are those of `celery`."

    def run_from_argv(self, argv: list[str]) -> None:
        if not settings.REDIS_URL and not {"-h", "--help"} & set(argv):
            sys.exit("Set REDIS_URL first. With no broker, `serve` or `work` does the work.")
        paths = [str(Path(reviewapp.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        os.execve(sys.executable, [sys.executable, "-P", "-m", "celery", "-A", "config", *argv[2:]], environment)
