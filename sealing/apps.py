from django.apps import AppConfig


class SealingConfig(AppConfig):
    name = "sealing"

    def ready(self) -> None:
        from ledger.audit import auditors
        from sealing.actions import amendments, plans, resealing, steps, thresholds, transitions
        from sealing.audit import consistency, custody
        from sealing.effects import quarantine, recheck, restore
        from sealing.jobs import queue
        from sealing.policy import Policy
        from sealing.runs import lifecycle
        from sealing.worker import sweeper
        from sealing.workspaces import groups, policies

        # Apps are readied from the top down, so a plan takes its next step after all the other listeners have run.
        transitions.on_move += [quarantine.follow_reversal, amendments.follow_action]
        transitions.on_move += [steps.follow_step, plans.follow_step]
        Policy.register(groups.Groups)
        policies.on_load += [groups.follow_policy, thresholds.follow_policy]
        lifecycle.on_close.append(plans.stop_unfinished)
        resealing.inquiries.insert(0, restore.ask_the_provider)  # first, since a reviewer's headline is the first news
        auditors[:0] = [consistency.audit_rows, consistency.audit_guards]  # first, since a long report is cut short
        queue.register(
            amendments.hand_back,
            resealing.show_messages_soon,
            thresholds.reseal_waiting,
            recheck.recheck_soon,
            quarantine.look_again,
            quarantine.void_replacements,
            sweeper.redate,
            custody.publish_regularly,
            custody.audit_daily,
        )
