from django.conf import settings
from django.db import models

from counterfoil.limits import MAX_TOOL_NAME_CHARS
from sealing.models.resolutions import Resolution
from sealing.models.runs import Run
from sealing.models.workspaces import Workspace
from sealing.money import Money
from sealing.states import FENCING


class Action(models.Model):
    """A proposed call of a tool. In the state `permitted`, the row is also its permit.

    Every column but the schedule is a copy of the sealed record or the events, which the audit compares it with.
    Only `sealing.actions.transitions` writes them.
    """

    id = models.CharField(max_length=40, primary_key=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    run = models.ForeignKey(Run, models.PROTECT, related_name="actions")
    # A step that has been sent passes to its resolution's successor, so this is the latest one that has it.
    resolution = models.ForeignKey(Resolution, models.PROTECT, null=True, related_name="+")
    step = models.PositiveSmallIntegerField(null=True)  # its place in that resolution, or else in the run's plan
    # Empty if the policy has no such tool: that name is free text.
    tool = models.CharField(max_length=MAX_TOOL_NAME_CHARS)
    state = models.CharField(max_length=16)
    why = models.CharField(max_length=64, default="")  # the reason code for its last move, or for a delay
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)

    # Digests of payloads.
    draft = models.CharField(max_length=64, default="")  # a planned step's proposal
    seal = models.CharField(max_length=64, default="")
    note = models.CharField(max_length=64, default="")  # the last reviewer's words
    detail = models.CharField(max_length=64, default="")  # explains `why`: {"detail", "changes"}
    request = models.CharField(max_length=64, default="")
    result = models.CharField(max_length=64, default="")

    proposer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False)
    amender = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+", db_index=False)
    decided_by = models.CharField(max_length=64, default="")
    reviewed_at = models.DateTimeField(null=True)  # null for what ran alone
    unconfirmed = models.BooleanField(default=False)  # it needs the customer's yes, and has not had it
    customer_only = models.BooleanField(default=False)  # no reviewer is awaited: it needs none, or has been approved

    amount_minor = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, default="")
    gap_count = models.PositiveIntegerField(default=0)
    escalation = models.BooleanField(default=False)
    handed_out = models.BooleanField(default=False)  # its caller executes it
    fenced = models.BooleanField(default=False)

    # Fingerprints: of tool and input as proposed; of tool, sealed input and facts; of the customer.
    fingerprint = models.CharField(max_length=64)
    substance = models.CharField(max_length=64, default="")
    customer = models.CharField(max_length=64, default="")
    repeat_of = models.CharField(max_length=40, default="")
    superseded_by = models.CharField(max_length=40, default="")

    # The effect.
    sends = models.PositiveSmallIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)
    provider_ref = models.CharField(max_length=255, default="")
    reversed = models.BooleanField(default=False)  # the provider reversed its answer, and no person has looked

    # The schedule.
    due_at = models.DateTimeField(null=True)
    tries = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(
                fields=["run", "fingerprint"], condition=models.Q(state__in=FENCING), name="one_open_action_per_input"
            ),
            models.CheckConstraint(condition=models.Q(amount_minor__gt=0), name="amounts_are_positive"),
        ]
        indexes = [
            models.Index(fields=["workspace", "id"], name="action_list"),
            models.Index(
                fields=["workspace", "escalation", "id"], name="action_waiting", condition=models.Q(state="waiting")
            ),
            models.Index(
                fields=["workspace", "expires_at"], name="action_expiring", condition=models.Q(state="waiting")
            ),
            models.Index(fields=["workspace", "id"], name="action_reversed", condition=models.Q(reversed=True)),
            models.Index(
                fields=["workspace", "sent_at"], name="action_sent", condition=models.Q(sent_at__isnull=False)
            ),
            models.Index(fields=["workspace", "state", "id"], name="action_queue"),
            models.Index(fields=["workspace", "created_at"], name="action_period"),
            models.Index(fields=["due_at"], name="action_due", condition=models.Q(due_at__isnull=False)),
            models.Index(fields=["substance", "state"], name="action_substance"),
            models.Index(fields=["customer"], name="action_customer"),
            models.Index(fields=["provider_ref"], name="action_provider_ref"),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def money(self) -> Money | None:
        return None if self.amount_minor is None else Money(amount_minor=self.amount_minor, currency=self.currency)

    @property
    def in_words(self) -> str:
        """Such as "refund of 20.00 USD". It contains nothing that an agent or a customer wrote."""
        return f"{self.tool} of {self.money}" if self.money else self.tool


class Fence(models.Model):
    """Guards a business object, such as an order: `one_action_per_fence` lets one action at a time be open on it."""

    key = models.CharField(max_length=64)  # a fingerprint, so it belongs to one workspace
    action = models.ForeignKey(Action, models.PROTECT, related_name="fences")
    # False once released, when the row stays as the object's history, and while another step of its resolution has it.
    shut = models.BooleanField(default=True)

    class Meta:
        default_permissions = ()
        constraints = [
            models.UniqueConstraint(fields=["key"], condition=models.Q(shut=True), name="one_action_per_fence")
        ]
        indexes = [models.Index(fields=["key"], name="fence_history")]


class Tally(models.Model):
    """Guards a balance or a budget: its total, with money in flight, which `reservations.reserve` checks."""

    key = models.CharField(max_length=64, primary_key=True)  # a fingerprint
    total_minor = models.BigIntegerField(default=0)

    class Meta:
        default_permissions = ()


class BalanceRequest(models.Model):
    """The history of a balance that has no fence: each action that asked for part of it."""

    key = models.CharField(max_length=64, db_index=True)  # the tally's
    action = models.ForeignKey(Action, models.PROTECT, related_name="+")

    class Meta:
        default_permissions = ()


class Reservation(models.Model):
    """What one action added to a tally, so that exactly this is released if no money moves."""

    action = models.ForeignKey(Action, models.PROTECT, related_name="reservations")
    tally = models.ForeignKey(Tally, models.PROTECT)
    amount_minor = models.BigIntegerField()
    learnt_minor = models.BigIntegerField(default=0)  # spent outside the gate, as this action's reads showed
    drawn_at = models.DateTimeField(null=True)  # only on a budget with a rolling window

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["action", "tally"], name="one_reservation_per_tally")]
        indexes = [
            models.Index(
                fields=["tally", "drawn_at"], condition=models.Q(drawn_at__isnull=False), name="reservation_window"
            )
        ]
