from config.settings.deployment import *  # noqa: F403
from config.settings.site import *  # noqa: F403
