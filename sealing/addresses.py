"""Where people reach the desk."""

import re

from django.conf import settings


def desk_url() -> str:
    """The base of every link for a person. Browsers allow passkeys on `localhost`, and on no IP address."""
    return re.sub(r"(?<=^http://)(127\.0\.0\.1|\[::1\])(?=[:/]|$)", "localhost", settings.COUNTERFOIL_URL, count=1)
