import re
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django_otp.plugins.otp_totp.models import TOTPDevice

from sealing.models import Token
from sealing.runs import tokens
from sealing.workspaces import actors
from tests.support.desk import decide, logged_in, login, text_of, url_of
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import Gate, fresh, refused

TOKENS = "/admin/sealing/token/"


@pytest.fixture
def operator(gate):
    return logged_in(gate, "operator", name="olu")


def make_token(client, **fields):
    return re.search(r"cf_[\w-]+", client.post(f"{TOKENS}new/", fields).content.decode())[0]


def test_a_token_is_shown_once_and_works_until_it_is_revoked(gate, operator):
    secret = make_token(operator, role="host", name="shop")
    assert tokens.authenticate(secret).roles == {"host"}
    assert secret not in text_of(operator.get(TOKENS))
    operator.post(f"{TOKENS}{Token.objects.get().id}/revoke/")
    assert tokens.authenticate(secret) is None
    assert gate.findings() == []


def test_renewing_gives_an_agent_a_new_standing_run(operator):
    secret = make_token(operator, role="agent", name="assistant")
    old = Token.objects.get().run
    operator.post(f"{TOKENS}{Token.objects.get().id}/renew/")
    assert (tokens.authenticate(secret).run_id != old.id, fresh(old).state) == (True, "closed")


def test_a_token_is_no_way_to_act_as_someone_else(gate, operator):
    ana = logged_in(gate, "reviewer", name="ana")
    assert operator.post(f"{TOKENS}new/", {"role": "reviewer", "name": "ana"}).status_code == 400
    assert operator.post(f"{TOKENS}new/", {"role": "host", "name": "ana"}).status_code == 403
    for name in ("ana", "olu", "a-second-self"):
        with refused("self_grant"):
            tokens.issue(name=name, role=actors.Role.REVIEWER, actor=actors.person(operator.user, gate.workspace))
    assert tokens.authenticate(make_token(ana, role="reviewer", name="olu")).name == "ana"


def test_an_operator_gives_roles_to_others_only_and_each_change_is_an_event(gate, operator):
    ana = login(gate, name="ana")
    for name, status in (("olu", 403), ("nobody", 400), ("ana", 302)):
        assert operator.post("/admin/people/role/", {"name": name, "role": "reviewer"}).status_code == status
    assert actors.roles_of(ana, gate.workspace) == {"reviewer"}
    assert "Role reviewer given to ana by olu" in text_of(operator.get("/admin/people/"))


def test_a_reviewer_who_loses_the_role_loses_their_assignments(gate, operator):
    ana, refund = logged_in(gate, "reviewer", "auditor", name="ana"), gate.feed(DuplicateCaseFactory())
    decide(operator, refund, "assign", to="ana")
    operator.post("/admin/people/role/", {"name": "ana", "role": "reviewer", "remove": "", "confirmed": "one"})
    assert (decide(ana, refund, "approve").status_code, fresh(refund).state) == (403, "waiting")
    assert not refund.run.grants.exists()


def test_a_link_leads_into_another_of_ones_workspaces_and_a_stale_form_keeps_to_its_own(gate):
    other = Gate("other")
    login(other, "operator", name="olu")
    operator = logged_in(gate, "operator", name="olu")
    assert "olu in other" in text_of(operator.get(url_of(other.feed(DuplicateCaseFactory()))))
    operator.post("/admin/freeze/", {"frozen": "yes", "workspace": "default"})
    assert (gate.workspace.frozen, other.workspace.frozen) == (True, False)


def test_create_user_prints_a_login_that_works_and_can_forget_a_lost_phone(gate, client):
    TOTPDevice.objects.create(user=login(gate, name="ana"))
    call_command(
        "create_user", "ana", role="auditor", new_password=True, reset_second_factor=True, stdout=(out := StringIO())
    )
    client.post("/admin/login/", {"username": "ana", "password": out.getvalue().split()[-1]})
    assert client.get("/admin/").status_code == 200


def test_taking_a_role_asks_first_and_asks_again_if_it_has_become_the_last(gate, operator):
    ana, take = login(gate, "reviewer", "auditor", name="ana"), {"name": "ana", "role": "reviewer", "remove": ""}
    assert "ana keeps their other roles" in text_of(operator.post("/admin/people/role/", take))
    operator.post("/admin/people/role/", take | {"role": "auditor", "confirmed": "one"})
    assert "This is the last role" in text_of(operator.post("/admin/people/role/", take | {"confirmed": "one"}))
    assert actors.roles_of(ana, gate.workspace) == {"reviewer"}


@pytest.mark.parametrize(
    ("path", "name", "role", "words"),
    [
        ("/admin/people/role/", "Anna", "auditor", "There is no login of that name"),
        ("/admin/people/role/", "olu", "auditor", "Nobody grants themselves"),
        (f"{TOKENS}new/", "my shop", "agent", "letters, digits"),
        (f"{TOKENS}new/", "ana", "agent", "That is a person's login"),
        (f"{TOKENS}new/", " ", "agent", "Give the program a name"),
    ],
)
def test_a_slip_gets_a_sentence_and_the_form_as_it_was_typed(gate, operator, path, name, role, words):
    login(gate, "reviewer", name="ana")
    page = operator.post(path, {"name": name, "role": role})
    assert words in text_of(page)
    assert f'name="name" value="{name}"' in page.content.decode()
    assert f'value="{role}" selected' in page.content.decode()


def test_create_user_gives_every_role_that_it_is_told(gate):
    call_command("create_user", "ana", "--role=reviewer", "--role=operator", stdout=StringIO())
    client = Client()
    client.force_login(User.objects.get(username="ana"))
    assert client.get("/admin/").context["actor"].roles == {"reviewer", "operator"}
