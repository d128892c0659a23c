from django.conf import settings
from django.db import models

from sealing.models.runs import Run
from sealing.models.workspaces import Workspace


class Resolution(models.Model):
    """Several actions of one run, in order, under one approval. As with an action, its events give every column."""

    id = models.CharField(max_length=40, primary_key=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="resolutions")
    state = models.CharField(max_length=16)
    why = models.CharField(max_length=64, default="")  # the reason code for its last move
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()

    # Digests of payloads.
    seal = models.CharField(max_length=64)
    note = models.CharField(max_length=64, default="")  # the last reviewer's words

    step_ids = models.JSONField(default=list)  # a copy of what the seal commits to
    fingerprint = models.CharField(max_length=64)  # of the steps as they were proposed
    proposer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False)
    # An amendment, a new seal or finishing the rest makes a successor. All of them have the first one's id as `origin`.
    origin = models.CharField(max_length=40, db_index=True)
    superseded_by = models.CharField(max_length=40, default="")
    needs_person = models.BooleanField(default=False)  # it stopped, and nobody has finished or closed it

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["workspace", "id"], name="resolution_list"),
            models.Index(fields=["workspace", "id"], name="resolution_stopped", condition=models.Q(needs_person=True)),
        ]

    def __str__(self) -> str:
        return self.id
