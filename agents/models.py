"""Observations, which are kept apart from runs and actions. Their content is in the ledger."""

from django.db import models

from counterfoil.limits import MAX_NAME_CHARS
from sealing.models import Workspace

WAITING = 0  # as a `policy_version`


class Observation(models.Model):
    """A conversation that happened without the gate. Its id names its ledger stream."""

    id = models.CharField(max_length=40, primary_key=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    key = models.CharField(max_length=64, db_index=True)  # a fingerprint of its name
    name = models.CharField(max_length=MAX_NAME_CHARS)  # a copy of the log's own id; erasure blanks it
    at = models.DateTimeField()  # when it began or, if the log does not say, when it came in
    received_at = models.DateTimeField()  # when its latest part came in

    # Of one that came in whole, and not as traces: the payload, and the number and fingerprint of its steps.
    source = models.CharField(max_length=64, default="")
    length = models.PositiveIntegerField(default=0)
    content = models.CharField(max_length=64, default="")

    judgement = models.CharField(max_length=64, default="")  # a payload
    digest = models.JSONField(null=True)
    policy_version = models.PositiveIntegerField(default=WAITING)  # by which it was last judged
    changes = models.PositiveIntegerField(default=0)  # counts each cause to judge it again, so that none is missed

    erased = models.BooleanField(default=False)
    merged = models.BooleanField(default=False)  # its trace turned out to be part of another conversation

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["workspace", "at"], name="observation_period"),
            models.Index(
                fields=["workspace", "policy_version", "at"],
                name="observation_waiting",
                condition=models.Q(erased=False),
            ),
        ]

    def __str__(self) -> str:
        return self.id


class Trace(models.Model):
    """The spans of one trace, which are kept apart until one of them names its conversation. Its id names a stream."""

    id = models.CharField(max_length=40, primary_key=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    key = models.CharField(max_length=64, unique=True)  # a fingerprint of the trace's own id
    observation = models.ForeignKey(Observation, models.PROTECT, null=True, related_name="traces")
    waiting = models.BooleanField(default=False)  # it has spans that its observation does not know of

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["workspace", "id"], name="trace_waiting", condition=models.Q(waiting=True))]


class ObservedDraw(models.Model):
    """What an observed call took from a fence, a balance or a budget. The live path never reads it."""

    observation = models.ForeignKey(Observation, models.PROTECT, related_name="draws")
    key = models.CharField(max_length=64)  # a fingerprint
    place = models.CharField(max_length=60)  # sorts by time, then by observation and step
    at = models.DateTimeField()
    asked = models.BigIntegerField()
    taken = models.BigIntegerField()  # 0 if the call failed
    limit = models.BigIntegerField()
    within_seconds = models.BigIntegerField(null=True)
    over = models.BooleanField()  # as its observation was last judged

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["key", "place"], name="observed_draw_order"),
            models.Index(fields=["key", "over", "place"], name="observed_draw_over"),
        ]


class ObservedTotal(models.Model):
    """The sum of a key's `ObservedDraw.taken`, so that a busy day is not added up again for each call."""

    key = models.CharField(max_length=64, primary_key=True)
    taken = models.BigIntegerField()

    class Meta:
        default_permissions = ()
