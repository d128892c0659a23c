from django.apps import AppConfig


class CasesConfig(AppConfig):
    name = "cases"

    def ready(self) -> None:
        _register_subjects_of_jobs()
        _register_store()
        _register_orders()
        _register_shopify()
        _register_workflow()
        _register_helpdesk()
        _register_cohorts()
        _register_escrow()
        _register_audit()
        _register_statement()


def _register_subjects_of_jobs() -> None:
    from cases.models import Case, Cohort, Execution
    from sealing.jobs import queue

    queue.subjects |= {"case": Case, "coh": Cohort, "exe": Execution}


def _register_store() -> None:
    from cases.rails.stripe.settings import StripeSettings
    from cases.reconciliation import books, schedule
    from cases.refunds.book import RefundBook
    from cases.refunds.tools import Refund, RefundDuplicate
    from cases.store import policy_checks
    from cases.store.order_system import Fields
    from cases.store.orders import CaseEscalation, OrderAction
    from cases.store.reads import StoreRead
    from cases.store.settings import Store
    from sealing import tools
    from sealing.checks.cedar_context import SEALED_FIELDS
    from sealing.jobs import queue
    from sealing.policy import Policy, ToolRule
    from sealing.workspaces.policy_checks import extra_checks

    Policy.register(Store, StripeSettings)
    ToolRule.register(Fields)
    tools.builtins |= {
        "store.read": StoreRead,
        "store.refund": Refund,
        "store.refund_duplicate": RefundDuplicate,
        "store.order": OrderAction,
        "store.escalation": CaseEscalation,
    }
    SEALED_FIELDS.update(policy_checks.SEALED_FIELDS)
    extra_checks.append(policy_checks.check_escalate)
    books.kinds.append(RefundBook)
    queue.register(schedule.enqueue_those_due, schedule.reconcile_soon)


def _register_orders() -> None:
    from cases.models.orders import CancellationInput, RemedyInput
    from cases.orders import reads
    from cases.orders.own_tools import OnOrder, OwnTool
    from cases.orders.tools import CancelOrder, GiveCredit, RefundItems, ReplaceItems
    from sealing import tools
    from sealing.checks.cedar_context import SEALED_FIELDS
    from sealing.policy import ToolRule

    ToolRule.register(OnOrder)
    tools.extensions[OnOrder.key] = OwnTool
    remedies = {"shop.refund": RefundItems, "shop.credit": GiveCredit, "shop.replace": ReplaceItems}
    tools.builtins |= {"shop.orders": reads.FindOrders, "shop.order": reads.OrderDetails, "shop.cancel": CancelOrder}
    tools.builtins |= remedies
    SEALED_FIELDS.update(dict.fromkeys(remedies, tuple(RemedyInput.__annotations__)))
    SEALED_FIELDS.update({"shop.orders": (), "shop.order": ("order_id",)})
    SEALED_FIELDS["shop.cancel"] = tuple(CancellationInput.__annotations__)


def _register_shopify() -> None:
    from cases.rails.shopify.settings import ShopifySettings
    from cases.reconciliation import books, shopify
    from sealing.actions import resealing
    from sealing.audit import explain
    from sealing.policy import Policy

    Policy.register(ShopifySettings)
    books.kinds.append(shopify.ShopifyBook)
    resealing.inquiries.append(shopify.ask_for_a_suggestion)
    explain.carried_codes.add(shopify.SHOPIFY_DIFFERS)


def _register_workflow() -> None:
    from cases.workflow import decide, follow_up, messages
    from cases.workflow.agent import replying
    from sealing.actions import related, resealing, steps, transitions
    from sealing.jobs import queue
    from sealing.runs import lifecycle

    transitions.on_move += [replying.follow_action, follow_up.follow_action]
    steps.on_move.append(follow_up.follow_resolution)
    steps.on_close.append(follow_up.follow_settling)
    lifecycle.on_close.append(follow_up.follow_close)
    related.case_finders.append(messages.case_file_of)
    resealing.inquiries.append(messages.ask_the_order_system)
    queue.register(decide.advance, decide.consult, replying.reply, follow_up.send_back)


def _register_helpdesk() -> None:
    from cases.helpdesk import erasure, hearing, outbox, posts
    from cases.helpdesk.settings import Helpdesk
    from cases.helpdesk.tools import TicketPost, TicketRead
    from sealing import tools
    from sealing.actions import transitions
    from sealing.audit.erasure import erasers
    from sealing.jobs import queue
    from sealing.policy import Policy

    Policy.register(Helpdesk)
    tools.builtins |= {"helpdesk.ticket": TicketRead, "helpdesk.post": TicketPost}
    transitions.on_move.append(outbox.follow_action)
    posts.on_queued.append(outbox.attend.enqueue)
    erasers.append(erasure.erase_posts)
    queue.register(hearing.hear, outbox.attend, outbox.wake)


def _register_cohorts() -> None:
    from cases.cohorts import audit, running
    from ledger.audit import auditors
    from sealing.audit.erasure import erasers
    from sealing.jobs import queue

    auditors.append(audit.audit_cohorts)
    erasers.append(audit.erase_copies)
    queue.register(running.score)


def _register_escrow() -> None:
    from cases.escrow import audit, erasure, flow, parties
    from cases.escrow.book import EscrowBook
    from cases.escrow.settings import Escrow
    from cases.escrow.tools import movements, reads, rulings
    from cases.reconciliation import books
    from ledger import streams
    from ledger.audit import auditors
    from sealing import tools
    from sealing.actions import approvals, transitions
    from sealing.audit.erasure import erasers
    from sealing.jobs import queue
    from sealing.policy import Policy

    Policy.register(Escrow)
    tools.builtins |= {
        "escrow.record": reads.RecordRead,
        "escrow.rung": reads.RungRead,
        "escrow.authorize": movements.Authorize,
        "escrow.capture": movements.Capture,
        "escrow.cancel": movements.Cancel,
        "escrow.transfer": movements.Transfer,
        "escrow.refund": movements.RefundRest,
        "escrow.ruling": rulings.Ruling,
    }
    transitions.on_move.append(flow.follow_action)
    approvals.decision_guards.append(parties.require_impartial)
    books.kinds.append(EscrowBook)
    auditors.append(audit.audit_escrow)
    erasers.append(erasure.erase_executions)
    streams.reopening_kinds.add("payee.changed")
    queue.register(flow.advance, flow.wake, flow.validate, flow.consult)


def _register_audit() -> None:
    from cases.audit import consistency, erasure, retention
    from ledger import streams
    from ledger.audit import auditors
    from sealing.actions import transitions
    from sealing.jobs import queue
    from sealing.policy import Policy

    Policy.register(retention.Retention)
    auditors.append(consistency.audit_cases)
    transitions.on_move.append(erasure.follow_action)
    streams.reopening_kinds.add("case.revised")
    queue.register(erasure.erase_leftovers_soon, retention.apply_retention)


def _register_statement() -> None:
    from agents.statement.wording import ToolWording, defaults, itemised

    refund = ToolWording(like="refund", to="destination")
    defaults |= {
        "store.refund": refund,
        "store.refund_duplicate": refund,
        "escrow.authorize": ToolWording(like="hold"),
        "escrow.capture": ToolWording(like="charge"),
        "escrow.cancel": ToolWording(like="hold_release"),
        "escrow.transfer": ToolWording(like="payout", to="account"),
        "escrow.refund": refund,
        # It moves nothing, and its amount is only a proposal. The movements that follow it are told.
        "escrow.ruling": ToolWording(hidden=True),
        "shop.refund": ToolWording(like="refund"),
        "shop.credit": ToolWording(like="store_credit"),
        "shop.replace": ToolWording(like="replacement"),
        "shop.cancel": ToolWording(like="cancellation"),
    }
    itemised |= {"shop.refund", "shop.credit", "shop.replace", "shop.cancel"}
