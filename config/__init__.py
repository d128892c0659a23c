"""Settings, URLs, ASGI and Celery."""
