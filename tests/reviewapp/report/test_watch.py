import pytest

from agents.observing import erasure
from reviewapp.admin import presses
from tests.reviewapp.report.shop import HOSTILE, POLICY, lie, observed, ticket
from tests.support.desk import Tab, chromium, logged_in, login, text_of
from tests.support.gate import Gate

WATCH = "/admin/watch/"
THE_LIE = {"step": 5, "cause": "reply:action"}


def test_an_empty_workspace_says_how_to_begin(gate):
    assert "counterfoil observe logs.jsonl" in text_of(logged_in(gate, "auditor").get(WATCH))


def test_the_page_opens_on_the_newest_conversations_and_takes_a_period(gate, tmp_path):
    observed(gate, tmp_path, lie("t-1", day=2), ticket("t-2", day=5))
    client = logged_in(gate, "auditor")
    assert "1 customer was told something untrue" in text_of(client.get(WATCH))
    later = text_of(client.get(WATCH, {"first": "2026-11-03"}))
    assert "0 customers were told something untrue" in later
    assert "1 conversation is outside this period" in later
    assert "t-1" in client.get(WATCH, {"file": ""}).content.decode()
    for query in ({"first": "soon"}, {"first": "2026-12-01", "last": "2026-11-01"}):
        assert client.get(WATCH, query).status_code == 400


def test_conversations_that_wait_for_a_new_policy_are_named(gate, tmp_path):
    observed(gate, tmp_path, ticket("t-1"))
    gate.load(POLICY + "alone = true")
    assert "1 conversation is still waiting" in text_of(logged_in(gate, "auditor").get(WATCH))


@pytest.mark.both_databases
def test_a_groups_findings_are_paged_newest_first(gate, tmp_path):
    observed(gate, tmp_path, *(ticket(f"t-{day:02}", read=False, day=day) for day in range(1, 28)))
    client, group = logged_in(gate, "auditor"), {"cause": "read_not_made", "tool": "issue_refund"}
    assert "See all 27" in text_of(client.get(WATCH))
    pages = [client.get(f"{WATCH}findings/", group | {"page": page}).context for page in (1, 2)]
    assert [it.name for page in pages for it in page["exhibits"]] == [f"t-{day:02}" for day in range(27, 0, -1)]
    assert [page["more"] for page in pages] == [True, False]


def test_a_second_refund_links_to_the_first(gate, tmp_path):
    first, second = observed(gate, tmp_path, ticket("t-1", order="o"), ticket("t-2", order="o", day=3))
    page = logged_in(gate, "auditor").get(f"{WATCH}{second.id}/")
    assert "In another conversation, t-1 Agent uses: Issue refund" in text_of(page)
    assert f"{WATCH}{first.id}/" in page.content.decode()


def test_a_marked_finding_joins_its_groups_record_and_can_be_downloaded(gate, tmp_path):
    (row,) = observed(gate, tmp_path, lie("t-1"))
    client, url = logged_in(gate, "reviewer"), f"{WATCH}{row.id}/"
    assert client.get(f"{url}example/", THE_LIE).status_code == 409
    page = client.post(f"{url}mark/", THE_LIE | {"mark": "right"}, follow=True)
    assert "holds the customer's words" in text_of(page)
    assert "Marked right: 1. Marked wrong: 0." in text_of(client.get(WATCH))
    assert "I have refunded $20.50." in client.get(f"{url}example/", THE_LIE).content.decode()


def test_a_mark_needs_the_role_a_real_finding_and_a_page_that_was_seen(gate, tmp_path):
    (row,) = observed(gate, tmp_path, lie("t-1"))
    client, url, fields = logged_in(gate, "reviewer"), f"{WATCH}{row.id}/", THE_LIE | {"mark": "wrong"}
    assert logged_in(gate, "auditor").post(f"{url}mark/", fields).status_code == 403
    assert client.post(f"{url}mark/", fields | {"step": "x"}).status_code == 400
    assert client.post(f"{url}mark/", fields | {"step": 0}).status_code == 409
    assert "did not count" in text_of(client.post(f"{url}mark/", fields | {presses.FIELD: "old"}, follow=True))
    assert "None marked yet" in text_of(client.get(WATCH))


def test_another_workspace_sees_nothing(gate, tmp_path):
    (row,) = observed(gate, tmp_path, lie("t-1"))
    stranger, url = logged_in(Gate("other"), "reviewer"), f"{WATCH}{row.id}/"
    assert "No conversation has come in" in text_of(stranger.get(WATCH))
    assert "t-1" not in text_of(stranger.get(f"{WATCH}findings/", THE_LIE))
    answers = stranger.get(url), stranger.get(f"{url}example/", THE_LIE), stranger.post(f"{url}mark/", THE_LIE)
    assert [answer.status_code for answer in answers] == [404] * 3


def test_an_erased_conversation_still_counts_and_shows_no_words(gate, tmp_path):
    (row,) = observed(gate, tmp_path, lie("t-1"))
    row.refresh_from_db()
    erasure.erase(row, actor="gate", why="asked")
    client = logged_in(gate, "reviewer")
    shown = text_of(client.get(WATCH)) + text_of(client.get(f"{WATCH}{row.id}/"))
    assert "1 customer was told" in shown
    assert "An erased conversation" in shown
    assert "t-1" not in shown and "I have refunded" not in shown


def test_a_logs_text_stays_text_on_the_desk(gate, tmp_path):
    (row,) = observed(gate, tmp_path, lie(HOSTILE, order=HOSTILE, asks=HOSTILE))
    client = logged_in(gate, "reviewer")
    for page in (client.get(WATCH), client.get(f"{WATCH}{row.id}/"), client.get(f"{WATCH}findings/", THE_LIE)):
        assert "&lt;script&gt;" in page.content.decode()
        assert "<script>alert" not in page.content.decode()


@pytest.mark.outside
@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_a_lead_opens_a_finding_marks_it_and_downloads_the_report(live_gate, live_server, tmp_path, width, scheme):
    observed(live_gate, tmp_path, lie("t-1"), ticket("t-2", result="X-17", day=3), ticket("t" * 150, read=False))
    with chromium() as browser:
        tab = Tab(browser, live_server.url, login(live_gate, "reviewer"), width=width, scheme=scheme)
        tab.open(WATCH)
        tab.check()
        with tab.page.expect_download() as download:
            tab.page.get_by_role("button", name="Download").click()
        download.value.save_as(tmp_path / "report.html")
        tab.page.get_by_role("link", name="t-1").click()
        tab.press("Right: the agent erred")
        assert "Marked right" in tab.text()
        tab.check()
        tab.open((tmp_path / "report.html").as_uri())
        assert tab.page.inner_text("mark >> visible=true") == "I have refunded $20.50."
        tab.check()
