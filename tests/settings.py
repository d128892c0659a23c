"""The product's settings, with a scratch home. Tests in this process do their own work, so it has no broker."""

import atexit
import os
import shutil
import tempfile

_home = os.environ["COUNTERFOIL_HOME"] = tempfile.mkdtemp(prefix="counterfoil-test-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
for _name in ("COUNTERFOIL_MODEL", "COUNTERFOIL_URL"):
    os.environ.pop(_name, None)

from config.settings import *  # noqa: E402, F403
from config.settings import ALLOWED_HOSTS, DATABASES  # noqa: E402

REDIS_URL = ""
ALLOWED_HOSTS.append("testserver")
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A file, not memory, so that threads and forked processes share it as they would in use.
_sqlite = "sqlite" in DATABASES["default"]["ENGINE"]
DATABASES["default"]["TEST"] = {"NAME": f"{_home}/test.sqlite3" if _sqlite else f"test_counterfoil_{os.getpid()}"}
