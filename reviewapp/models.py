from django.conf import settings
from django.db import models

from sealing.models import Workspace


class KeyedRequest(models.Model):
    """A POST that came with an `Idempotency-Key`, and its answer, encrypted: see `reviewapp.api.idempotency`."""

    key = models.CharField(max_length=64, primary_key=True)
    workspace = models.ForeignKey(Workspace, models.CASCADE)
    fingerprint = models.CharField(max_length=64)
    started_at = models.DateTimeField(db_index=True)
    answer = models.BinaryField(null=True)  # null while it runs, empty once erased
    about = models.TextField(default="")  # for erasure: the ids and case key that the answer mentions

    class Meta:
        default_permissions = ()


class Presence(models.Model):
    """Someone has a case's review page open. Of those, at most one has its claim: see `reviewapp.admin.presence`."""

    subject = models.CharField(max_length=40)  # a case, or a top-level run that has none
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    claimed = models.BooleanField(default=False)
    until = models.DateTimeField()

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["subject", "user"], name="one_presence_per_person"),
            models.UniqueConstraint(fields=["subject"], condition=models.Q(claimed=True), name="one_claim_per_case"),
        ]


class SearchTerm(models.Model):
    """Finds a case, a run or an action by a name in any letter case, without keeping the name."""

    key = models.CharField(max_length=64)  # a fingerprint
    subject = models.CharField(max_length=40, db_index=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["key", "subject"], name="one_search_term_per_subject")]


class SearchProgress(models.Model):
    """One row: every event up to this id has been indexed. Deleting it has the index made again."""

    event_id = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()
