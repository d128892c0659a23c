import secrets
import sys
from argparse import ArgumentParser

from axes.utils import reset
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandError
from django.db import transaction
from django_otp.plugins.otp_totp.models import TOTPDevice

from reviewapp.management import base
from sealing.refusals import NotFound
from sealing.workspaces import roles
from sealing.workspaces.actors import PEOPLE, Role


class Command(base.Command):
    help = "Make a login for the desk and print its password, or give an existing login more roles."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=[role.value for role in PEOPLE], action="append", help="may be repeated")
        password = parser.add_mutually_exclusive_group()
        password.add_argument("--new-password", action="store_true", help="replace an existing password")
        password.add_argument("--password-stdin", action="store_true", help="read the password from standard input")
        parser.add_argument("--reset-second-factor", action="store_true", help="forget their authenticator app")

    def handle(
        self,
        *,
        name: str,
        role: list[str] | str,
        new_password: bool,
        password_stdin: bool,
        reset_second_factor: bool,
        **_: object,
    ) -> None:
        if not role:
            if not reset_second_factor or new_password or password_stdin:
                raise CommandError("Give --role. Only --reset-second-factor works without it.", returncode=2)
            self._reset_second_factor(name)
            self.say(f"{name} has no second factor now.")
            return
        given = [role] if isinstance(role, str) else role  # `call_command` passes a keyword as it is
        if (new_password or password_stdin) and not settings.COUNTERFOIL_PASSWORDS:
            raise CommandError("Passwords are switched off by COUNTERFOIL_PASSWORDS. `login_link` lets a person in.")
        password = sys.stdin.readline().rstrip("\r\n") if password_stdin else secrets.token_urlsafe(15)
        if len(password) < 12:
            raise CommandError("A password has at least 12 characters.")
        with transaction.atomic():
            user = roles.principal(name)
            replaced = (
                new_password or password_stdin or (settings.COUNTERFOIL_PASSWORDS and not user.has_usable_password())
            )
            if replaced:
                user.set_password(password)
                reset(username=name)  # lifts any lockout from failed logins
            if reset_second_factor:
                self._reset_second_factor(name)
            user.is_staff = True
            user.save()
            for each in given:
                roles.set_role(user=user, role=Role(each), granted=True, actor=self.operator())
        self.say(f"login: {name}")
        self.say(f"password: {password}" if replaced and not password_stdin else f"role: {', '.join(given)}")
        if not settings.COUNTERFOIL_PASSWORDS:
            self.say(f"Passwords are switched off. `login_link {name}` lets them in.")

    def _reset_second_factor(self, name: str) -> None:
        if not User.objects.filter(username=name).exists():
            raise NotFound("login")
        TOTPDevice.objects.filter(user__username=name).delete()
