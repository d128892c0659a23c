from django.apps import AppConfig


class ReviewConfig(AppConfig):
    name = "reviewapp"

    def ready(self) -> None:
        from cases.helpdesk import hearing, outbox
        from reviewapp import links
        from reviewapp.api import idempotency
        from reviewapp.notifications import people, tickets, webhooks
        from reviewapp.notifications.settings import Notify
        from sealing.actions import steps, transitions
        from sealing.audit.erasure import erasers
        from sealing.jobs import queue
        from sealing.policy import Policy

        Policy.register(Notify)
        transitions.on_move += [people.follow_action, webhooks.follow_move]
        steps.on_move += [people.follow_resolution, webhooks.follow_move]
        transitions.on_reversal.append(people.follow_reversal)
        transitions.on_attention.append(people.follow_attention)
        hearing.on_heard.append(tickets.follow_ticket)
        outbox.linkers.append(links.review_url)
        queue.register(tickets.tell)
        erasers.append(idempotency.erase_answers)
        queue.register(people.tell, webhooks.tell, idempotency.forget_old_requests)
