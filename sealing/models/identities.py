from django.conf import settings
from django.db import models


class Identity(models.Model):
    """Ties a login to one person at an OpenID Connect provider, and keeps what the provider last said of them."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.PROTECT, related_name="identity")
    issuer = models.CharField(max_length=255)
    subject = models.CharField(max_length=255)
    groups = models.JSONField(null=True)  # None until their first sign-in
    confirmed_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_login_for_a_subject")]

    def __str__(self) -> str:
        return f"identity of user {self.user_id}"


class LoginLink(models.Model):
    """A way in that the command line made. Only the hash of its secret is kept."""

    id = models.CharField(max_length=40, primary_key=True)
    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    expires_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.id
