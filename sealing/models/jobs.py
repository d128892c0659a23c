from django.db import models

from counterfoil.limits import MAX_TOOL_NAME_CHARS


class Job(models.Model):
    """Work that must follow a commit. The key is an id, never personal data. A finished job is deleted."""

    kind = models.CharField(max_length=64)
    key = models.CharField(max_length=200)
    # Whose share of the workers it takes. Empty for the installation's own jobs.
    workspace_id = models.CharField(max_length=40, db_default="")
    due_at = models.DateTimeField(db_index=True)
    tries = models.PositiveIntegerField(default=0)
    running = models.BooleanField(default=False)
    again = models.BooleanField(default=False)  # requested again while running; on an idle job, wanted at once

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["kind", "key"], name="one_job_per_key")]


class FullLane(models.Model):
    """A worker's word that a workspace's tool, or kind of job, has as much under way as it may, and more waiting."""

    queue = models.CharField(max_length=16)
    workspace_id = models.CharField(max_length=40)
    name = models.CharField(max_length=MAX_TOOL_NAME_CHARS)
    seen_at = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["queue", "workspace_id", "name"], name="one_row_per_lane")]
