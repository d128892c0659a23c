from tests.support.desk import logged_in, text_of


def test_a_tickets_story_has_each_comment_and_each_sent_reply_once(support):
    ticket, run = support.open("The mugs arrived broken.")
    support.reply(run, "Could you send us a photo?")
    support.work()
    support.host.post(f"/runs/{run.id}/close")
    support.zendesk.write(ticket, "Here it is.")
    support.work()
    assert len(support.runs(ticket)) == 2
    text = text_of(logged_in(support.gate, "reviewer").get(f"/admin/cases/case/{run.case_run.case_id}/change/"))
    parts = ["The mugs arrived broken.", "A reply was sent to the customer", "send us a photo?", "Here it is."]
    assert [text.count(part) for part in parts] == [1, 1, 1, 1]
    assert sorted(parts, key=text.index) == parts
