"""Who a provider's person is, which roles they have, and what ends with them."""

from datetime import timedelta
from io import StringIO

import pytest
import time_machine
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone
from django_otp.plugins.otp_totp.models import TOTPDevice

from ledger.models import Event
from reviewapp.notifications import access
from sealing.models import Token
from sealing.refusals import Malformed
from sealing.runs import lifecycle, tokens
from sealing.workspaces import actors, identities, policies, policy_changes
from sealing.workspaces.actors import Role
from tests.support.desk import PASSWORD, decide, logged_in, login, text_of
from tests.support.factories import DuplicateCaseFactory
from tests.support.gate import Api, Gate, fresh, refused
from tests.support.oidc import GROUPS

ROLE, TOKENS = "/admin/people/role/", "/admin/sealing/token/"


@pytest.fixture(autouse=True)
def mapped(gate):
    gate.load(GROUPS)


@pytest.fixture
def ana(provider):
    return provider.signed_in("s1", preferred_username="ana", groups=["support", "leads"])


def run(*arguments):
    call_command(*arguments, stdout=(out := StringIO()))
    return out.getvalue()


def held(gate, person):
    return actors.roles_of(person.user, gate.workspace)


def issue(gate, maker, role, name=None):
    return tokens.issue(name=name or maker.user.username, role=role, actor=actors.person(maker.user, gate.workspace))


def status(secret):
    return Api(secret).get("/actions").status_code


def later(**by):
    return time_machine.travel(timezone.now() + timedelta(**by))


def test_each_workspace_maps_the_groups_in_its_own_way(gate, provider):
    other, unmapped = Gate("other"), Gate("unmapped")
    other.load('extends = "store"\n[groups]\nauditor = ["support"]')
    ana = provider.signed_in("s1", groups=["support"])
    assert [held(each, ana) for each in (gate, other, unmapped)] == [{"reviewer"}, {"auditor"}, set()]


def test_each_sign_in_recomputes_the_roles_and_only_a_change_is_an_event(gate, provider, ana):
    own = issue(gate, ana, Role.OPERATOR)
    for _ in range(2):
        again = provider.signed_in("s1", preferred_username="renamed", groups=["support"])
    assert (again.user.username, held(gate, ana), status(own)) == (ana.user.username, {"reviewer"}, 401)
    changes = Event.objects.filter(kind__startswith="role.").order_by("id")
    assert [(it.kind, it.data["role"]) for it in changes][2:] == [("role.removed", "operator")]
    assert gate.findings() == []


def test_losing_every_group_ends_sessions_tokens_assignments_and_unsent_approvals(gate, provider, ana, client):
    own, refund = issue(gate, ana, Role.REVIEWER), gate.feed(DuplicateCaseFactory())
    decide(ana, refund, "assign", to=ana.user.username)
    assert refund.run.grants.exists()
    decide(ana, refund, "approve")
    assert fresh(refund).state == "permitted"
    assert provider.sign_in(ana, "s1").status_code == 403
    gate.work()
    assert (held(gate, ana), status(own), refund.run.grants.exists(), gate.paid()) == (set(), 401, False, [])
    assert ana.get("/admin/").status_code == 302
    provider.sign_in(client, "s1", groups=["support"])
    assert status(own) == 401


def test_the_last_operator_loses_the_role_too_and_home_says_what_to_do(gate, provider, ana):
    provider.sign_in(ana, "s1", groups=["support"])
    assert held(gate, ana) == {"reviewer"}
    assert "The last operator has lost that role" in text_of(ana.get("/admin/"))
    provider.signed_in("s2", groups=["leads"])
    assert "The last operator" not in text_of(ana.get("/admin/"))


@pytest.mark.parametrize(("choice", "works"), [("keep", True), ("revoke", False)])
def test_a_programs_token_that_the_leaver_made_stops_until_an_operator_chooses(gate, provider, ana, choice, works):
    olu, shop = provider.signed_in("s2", groups=["leads"]), issue(gate, ana, Role.HOST, "shop")
    host, kiosk = tokens.authenticate(shop), issue(gate, olu, Role.HOST, "kiosk")
    of_run = tokens.issue_for_run(lifecycle.open_run(opening=lifecycle.Opening(), actor=host), host)
    provider.sign_in(ana, "s1", groups=[])
    assert [status(it) == 401 for it in (shop, of_run, kiosk)] == [True, True, False]
    assert "suspended" in Api(shop).get("/actions").json()["detail"]
    assert "The token of shop stopped working" in text_of(olu.get("/admin/"))
    olu.post(f"{TOKENS}{Token.objects.get(user__username='shop', role='host').id}/{choice}/")
    assert [status(it) != 401 for it in (shop, of_run)] == [works, works]
    assert "stopped working" not in text_of(olu.get("/admin/"))
    assert gate.findings() == []


def test_operators_are_told_of_a_suspended_token(gate, provider, ana, monkeypatch):
    told = []
    monkeypatch.setattr(access, "post", lambda workspace, channel, title, body: told.append(title))
    gate.load(GROUPS + '[notify.channels.ops]\nsecret_url = "OPS"')
    issue(gate, ana, Role.HOST, "shop")
    provider.sign_in(ana, "s1", groups=[])
    gate.work()
    assert told == ["The host token of shop is suspended"]


def test_a_lapse_pauses_ones_own_tokens_but_not_approvals_or_programs(gate, provider, ana):
    own, shop = [issue(gate, ana, role) for role in (Role.REVIEWER, Role.HOST)], issue(gate, ana, Role.HOST, "shop")
    decide(ana, gate.feed(DuplicateCaseFactory()), "approve")
    with later(minutes=61):
        assert [status(it) == 401 for it in (*own, shop)] == [True, True, False]
        assert "signed in" in Api(own[0]).get("/actions").json()["detail"]
        gate.work()
        assert len(gate.paid()) == 1
        provider.sign_in(ana, "s1", groups=["support", "leads"])
        assert status(own[0]) == 200


def test_a_new_mapping_counts_at_once_but_gives_nothing_on_an_old_word(gate, ana):
    gate.load('extends = "store"\n[groups]\nauditor = ["support"]\noperator = ["leads"]')
    assert held(gate, ana) == {"auditor", "operator"}
    with later(minutes=61):
        gate.load(GROUPS)
    assert held(gate, ana) == {"operator"}
    gate.load('extends = "store"')
    assert held(gate, ana) == set()


def test_remove_user_ends_a_providers_person_until_they_sign_in_again(gate, provider, ana):
    assert "next sign-in" in run("remove_user", ana.user.username)
    gate.load(GROUPS)
    assert (held(gate, ana), ana.get("/admin/").status_code) == (set(), 302)


def test_the_people_page_shows_where_roles_come_from_and_cannot_contradict_it(gate, ana):
    olu = logged_in(gate, "operator", name="olu")
    page = olu.get("/admin/people/")
    assert "From their groups, good until" in text_of(page)
    assert f"from {ana.user.username}" not in page.content.decode()
    for change in ({"role": "auditor"}, {"role": "reviewer", "remove": "", "confirmed": "one"}):
        assert "come from their groups" in text_of(olu.post(ROLE, {"name": ana.user.username} | change))
    assert held(gate, ana) == {"reviewer", "operator"}


def test_a_change_of_policy_from_the_desk_cannot_touch_the_mapping(gate, ana):
    workspace = gate.workspace
    document = policies.stored(workspace.policy_digest)["document"] | {"groups": {"auditor": ["leads"]}}
    with refused("wrong_role"):
        policy_changes.propose(
            base=workspace.policy_version, document=document, why="More.", actor=actors.person(ana.user, workspace)
        )


def test_no_command_gives_a_providers_person_another_way_in(gate, ana):
    name = ana.user.username
    for command in (
        ["create_user", name, "--role=reviewer"],
        *(["create_token", name, f"--role={it}"] for it in ("reviewer", "host")),
    ):
        with pytest.raises(CommandError, match="federated"):
            run(*command)
    TOTPDevice.objects.create(user=ana.user)
    run("create_user", name, "--reset-second-factor")
    assert (TOTPDevice.objects.count(), Token.objects.count(), fresh(ana.user).has_usable_password()) == (0, 0, False)


def test_a_password_that_a_providers_person_somehow_has_opens_nothing(ana, client):
    ana.user.set_password(PASSWORD)
    ana.user.save()
    assert client.post("/admin/login/", {"username": ana.user.username, "password": PASSWORD}).status_code == 200


@pytest.mark.parametrize("name", ["shop", "boss", "default", "gone", "../ü <b>", "x" * 300])
def test_a_new_person_never_takes_a_name_that_means_something(gate, provider, name):
    gate.load(GROUPS + "[review.limits.boss]\nup_to = { USD = 900000 }")
    gate.token("host", "shop")
    login(gate, name="gone")
    before = set(User.objects.all())
    first, second = (provider.signed_in(it, preferred_username=name, groups=["support"]).user for it in "12")
    assert len({first, second} - before) == 2
    assert name not in (first.username, second.username)


@pytest.mark.parametrize(
    "claims", [{"preferred_username": "Ana"}, {"email": "ana@shop.example", "email_verified": True}]
)
def test_a_namesake_of_a_login_is_neither_let_into_it_nor_made_a_second_person(gate, provider, client, claims):
    login(gate, "reviewer", name="ana")
    answer = provider.sign_in(client, "-a b", groups=["support"], **claims)
    assert "counterfoil link_user ana '--subject=-a b'" in text_of(answer)
    assert (client.get("/admin/").status_code, User.objects.count()) == (302, 1)
    run("link_user", "ana.b", "--new", "--subject=-a b")
    assert provider.signed_in("-a b", groups=["support"], **claims).user.username == "ana.b"


def test_a_linked_login_keeps_its_history_and_loses_its_other_ways_in(gate, provider, client):
    old = logged_in(gate, "reviewer", "auditor", name="ana")
    own = issue(gate, old, Role.REVIEWER)
    decide(old, gate.feed(DuplicateCaseFactory()), "approve")
    run("link_user", "ana", "--subject=s1")
    gate.load(GROUPS)
    assert (old.get("/admin/").status_code, status(own)) == (302, 401)
    assert client.post("/admin/login/", {"username": "ana", "password": PASSWORD}).status_code == 200
    ana = provider.signed_in("s1", groups=["support"])
    gate.work()
    assert (ana.user, held(gate, ana), status(own), len(gate.paid())) == (old.user, {"reviewer"}, 200, 1)
    assert "The login ana was tied to the provider" in text_of(ana.get("/admin/people/"))
    assert gate.findings() == []


def test_linking_someone_who_has_two_logins_retires_one_and_its_approval(gate, provider):
    gate.load(GROUPS + "[review]\ntwo_people_above = { USD = 1 }")
    old, stray = logged_in(gate, "reviewer", name="ana"), provider.signed_in("s1", groups=["support"])
    refund = gate.feed(DuplicateCaseFactory())
    for each in (old, stray):
        decide(each, refund, "approve")
    assert fresh(refund).state == "permitted"
    with pytest.raises(CommandError, match="--replace"):
        run("link_user", "ana", "--subject=s1")
    run("link_user", "ana", "--subject=s1", "--replace")
    gate.work()
    assert (gate.paid(), held(gate, stray), fresh(stray.user).is_active) == ([], set(), False)
    assert provider.signed_in("s1", groups=["support"]).user == old.user


def test_what_cannot_be_linked_is_refused_with_why(gate, provider):
    gate.token("host", "shop")
    login(Gate("other"), "reviewer", name="ana")
    User.objects.create_superuser("root")
    for name, why in (
        ("shop", "a program's name"),
        ("ana", "other, whose policy"),
        ("root", "superuser"),
        ("x", "--new"),
    ):
        with pytest.raises(CommandError, match=why):
            run("link_user", name, "--subject=s1")


def test_an_unlinked_login_keeps_its_roles_and_no_way_in(gate, ana):
    own = issue(gate, ana, Role.REVIEWER)
    run("link_user", ana.user.username, "--undo")
    assert (identities.is_federated(ana.user), held(gate, ana)) == (False, {"reviewer", "operator"})
    assert (status(own), ana.get("/admin/").status_code) == (401, 302)


def test_a_misspelt_role_in_the_mapping_does_not_load(gate):
    with pytest.raises(Malformed, match=r"groups\.reviewers: unknown key"):
        gate.load('extends = "store"\n[groups]\nreviewers = ["support"]')
