"""The product's settings and routes, and one more route that does nothing: the baseline for a request."""

from config.settings import *  # noqa: F403

ROOT_URLCONF = "tests.benchmarks.urls"
