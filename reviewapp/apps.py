from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "reviewapp"

    def ready(self) -> None:
        from cases.helpdesk import hearing, outbox
        from reviewapp import links, search
        from reviewapp.admin import unsent
        from reviewapp.api import idempotency
        from reviewapp.notifications import access, people, questions, tickets, webhooks
        from reviewapp.notifications.settings import Notify
        from sealing.actions import steps, transitions
        from sealing.actions.questions import on_ask
        from sealing.audit.erasure import erasers
        from sealing.jobs import queue
        from sealing.policy import Policy
        from sealing.workspaces import offboarding

        Policy.register(Notify)
        transitions.on_move += [people.follow_action, webhooks.follow_move]
        steps.on_move += [people.follow_resolution, webhooks.follow_move]
        transitions.on_reversal.append(people.follow_reversal)
        transitions.on_attention.append(people.follow_attention)
        hearing.on_heard.append(tickets.follow_ticket)
        outbox.linkers.append(links.review_url)
        queue.register(tickets.tell, search.index)
        erasers += [search.erase_terms, unsent.erase_typed]
        on_ask.append(questions.follow_question)
        queue.register(questions.tell)
        erasers.append(idempotency.erase_answers)
        offboarding.on_suspend.append(access.follow_suspension)
        queue.register(access.tell, people.tell, webhooks.tell, idempotency.forget_old_requests)
