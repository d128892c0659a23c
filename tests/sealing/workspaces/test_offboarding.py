import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from guardian.shortcuts import remove_perm

from sealing.models import Token
from sealing.runs import lifecycle, tokens
from sealing.workspaces import actors, roles
from sealing.workspaces.actors import Role
from tests.support.desk import logged_in, login, text_of
from tests.support.gate import Gate, refused

ROLE, TOKENS = "/admin/people/role/", "/admin/sealing/token/"


@pytest.fixture
def olu(gate):
    return logged_in(gate, "operator", name="olu")


@pytest.fixture
def ana(gate):
    return logged_in(gate, "operator", "reviewer", name="ana")


def issue(gate, maker, role, name=None):
    return tokens.issue(name=name or maker.user.username, role=role, actor=actors.person(maker.user, gate.workspace))


def take(desk, name, role, **answers):
    """Press the role's button, and then confirm."""
    asked = desk.post(ROLE, fields := {"name": name, "role": role, "remove": ""})
    question = re.search(r'name="confirmed" value="(\w+)"', asked.content.decode())
    return desk.post(ROLE, fields | {"confirmed": question[1]} | answers) if question else asked


def works(*secrets):
    return [tokens.authenticate(secret) is not None for secret in secrets]


def test_a_role_that_is_given_back_revives_no_token(gate, olu, ana):
    reviewing, operating = issue(gate, ana, Role.REVIEWER), issue(gate, ana, Role.OPERATOR)
    take(olu, "ana", "reviewer")
    olu.post(ROLE, {"name": "ana", "role": "reviewer"})
    assert works(reviewing, operating) == [False, True]
    assert ana.get("/admin/").status_code == 200


def test_a_token_whose_role_went_before_the_upgrade_is_not_shown_in_use_or_revived(gate, olu, ana):
    secret = issue(gate, ana, Role.REVIEWER)
    remove_perm("reviewer", ana.user, gate.workspace)
    assert "Ended with its role" in text_of(olu.get(TOKENS))
    olu.post(ROLE, {"name": "ana", "role": "reviewer"})
    assert works(secret) == [False]


def test_leaving_ends_sessions_and_own_tokens_for_good_and_nobody_elses(gate, olu, ana):
    own = [issue(gate, ana, role) for role in (Role.REVIEWER, Role.HOST)]
    elsewhere = Gate("other").token("reviewer", "ana")
    for role in ("reviewer", "operator"):
        take(olu, "ana", role)
    olu.post(ROLE, {"name": "ana", "role": "reviewer"})
    assert works(*own, elsewhere) == [False, False, True]
    assert ana.get("/admin/").url.startswith("/admin/login/")
    assert "In use" not in text_of(olu.get(TOKENS))
    assert gate.findings() == []


def test_the_operator_decides_on_each_token_that_the_leaver_made(gate, olu, ana):
    shop, bot = issue(gate, ana, Role.HOST, "shop"), issue(gate, ana, Role.AGENT, "bot")
    olus, host = issue(gate, olu, Role.HOST, "kiosk"), tokens.authenticate(shop)
    of_run = tokens.issue_for_run(lifecycle.open_run(opening=lifecycle.Opening(), actor=host), host)
    ids = dict(Token.objects.exclude(role="run").values_list("user__username", "id"))
    take(olu, "ana", "operator")
    asked = text_of(take(olu, "ana", "reviewer"))
    assert ("host token of shop" in asked, "agent token of bot" in asked, "kiosk" in asked) == (True, True, False)
    assert take(olu, "ana", "reviewer", **{ids["shop"]: "revoke"}).status_code == 409
    assert (actors.roles_of(ana.user, gate.workspace), works(shop)) == ({"reviewer"}, [True])
    assert take(olu, "ana", "reviewer", **{ids["shop"]: "revoke", ids["bot"]: "keep"}).status_code == 302
    assert works(shop, of_run, bot, olus) == [False, False, True, True]
    assert gate.findings() == []


def test_the_command_asks_the_same_and_changes_nothing_until_it_is_told(gate, olu, ana):
    shop = issue(gate, ana, Role.HOST, "shop")
    with pytest.raises(CommandError, match=f"tokens_undecided.*shop .host, {Token.objects.get().id}"):
        call_command("remove_user", "ana")
    assert ana.get("/admin/").status_code == 200
    call_command("remove_user", "ana", "--revoke", Token.objects.get().id, stdout=StringIO())
    assert (works(shop), ana.get("/admin/").status_code) == ([False], 302)
    assert actors.roles_of(ana.user, gate.workspace) == set()


def test_the_last_operator_who_can_log_in_keeps_the_role(gate, olu):
    gate.token("operator", "token-only")
    disabled = login(gate, "operator", name="gone")
    disabled.is_active = False
    disabled.save()
    login(Gate("other"), "operator")
    assert "olu is the last operator" in text_of(take(olu, "olu", "operator"))
    with pytest.raises(CommandError, match="last_operator"):
        call_command("remove_user", "olu")
    assert actors.roles_of(olu.user, gate.workspace) == {"operator"}


def test_of_two_operators_who_remove_each_other_one_remains(gate, olu, ana):
    as_olu, as_ana = (actors.person(each.user, gate.workspace) for each in (olu, ana))
    roles.set_role(user=ana.user, role=Role.OPERATOR, granted=False, actor=as_olu)
    with refused("last_operator"):
        roles.set_role(user=olu.user, role=Role.OPERATOR, granted=False, actor=as_ana)


def test_an_operator_who_is_not_the_last_may_leave(olu, ana):
    assert take(olu, "olu", "operator").status_code == 302
    assert olu.get("/admin/").url.startswith("/admin/login/")
