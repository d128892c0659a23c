from django.conf import settings
from django.db import models
from guardian.models import UserObjectPermissionBase

from sealing.models.runs import Run
from sealing.models.workspaces import Workspace


class WorkspaceGrant(UserObjectPermissionBase):
    """A person's role. Guardian's default table has no foreign key, so a grant would outlive its workspace."""

    content_object = models.ForeignKey(Workspace, models.CASCADE, related_name="grants")


class RunGrant(UserObjectPermissionBase):
    content_object = models.ForeignKey(Run, models.CASCADE, related_name="grants")


class Token(models.Model):
    id = models.CharField(max_length=40, primary_key=True)
    digest = models.CharField(max_length=64, unique=True)
    workspace = models.ForeignKey(Workspace, models.PROTECT, db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    role = models.CharField(max_length=16)
    run = models.ForeignKey(Run, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField()
    revoked_at = models.DateTimeField(null=True)
    # Its maker has left, and no operator has yet chosen to keep it or revoke it.
    suspended_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["workspace", "role"], name="token_list")]

    def __str__(self) -> str:
        return self.id


class Passkey(models.Model):
    """A key that logs a person in and signs their approvals. Its events are in that person's own stream."""

    id = models.CharField(max_length=40, primary_key=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="passkeys")
    credential_id = models.CharField(max_length=1364, unique=True)  # base64url of at most 1,023 bytes
    rp_id = models.CharField(max_length=253)  # the domain that the key is tied to
    public_key = models.TextField()  # base64url of its SubjectPublicKeyInfo
    created_at = models.DateTimeField()
    removed_at = models.DateTimeField(null=True)
    # No event records these.
    label = models.CharField(max_length=60)
    sign_count = models.PositiveBigIntegerField(default=0)
    used_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id
