"""Everything that is on the desk. Django imports this with the URLs, so most commands never load the desk."""

from django.urls import path
from django.views.generic import RedirectView

from agents.models import Observation, Trace
from cases.models import Case, Cohort, Execution
from reviewapp.admin import actions, cohorts, escrow, finance, home, observations, panels, proof, replies, runs
from reviewapp.admin.auth import access, login, passkey_login, passkeys, provider, second_factor
from reviewapp.admin.manual import cards
from reviewapp.admin.open_next import open_next
from reviewapp.admin.policy import changing
from reviewapp.admin.policy import pages as policy_pages
from reviewapp.admin.quarantine import quarantine
from reviewapp.admin.resolutions import ResolutionAdmin
from reviewapp.admin.site import site
from sealing.models import Action, Resolution, Run, Token

# The navigation bar follows this order.
site.add_pages(home.home, home.freeze, second_factor.second_factor)
site.register(Action, actions.ActionAdmin)
site.register(Resolution, ResolutionAdmin)
site.add_pages(quarantine, open_next)
site.add_pages(
    observations.watch, observations.findings, observations.conversation, observations.mark, observations.example
)
site.register(Case, runs.CaseAdmin)
site.register(Run, runs.RunAdmin)
site.register(Execution, escrow.ExecutionAdmin)
site.add_pages(escrow.new_agreement, escrow.parties)
site.register(Cohort, cohorts.CohortAdmin)
site.add_pages(
    proof.download_bundle, finance.finance, policy_pages.policy, access.people, access.set_role, access.new_token
)
site.register(Token, access.TokenAdmin)
site.doors += [*login.routes, *provider.routes, *passkey_login.routes]
site.add_pages(passkeys.own_passkeys, passkeys.remove, passkeys.reset)

site.in_use = {
    "watch": lambda workspace: any(it.objects.filter(workspace=workspace).exists() for it in (Observation, Trace)),
    "cases_execution_changelist": lambda workspace: Execution.objects.filter(workspace=workspace).exists(),
    "cases_cohort_changelist": lambda workspace: Cohort.objects.filter(workspace=workspace).exists(),
}
site.add_pages(policy_pages.download, changing.limits, changing.change)

panels.on_home.append(changing.waiting_changes)
panels.on_home.extend([access.left_to_operators, proof.ledger_status])
panels.on_run.extend([escrow.run_panel, replies.replies, replies.child_results, proof.run_proof])
panels.on_review.extend([cards.supplied_facts, cards.questions_to_the_host])
panels.on_review.extend([replies.failed_rationale, escrow.review_panel])

urlpatterns = [path("", RedirectView.as_view(pattern_name="admin:index")), path("admin/", site.urls)]
