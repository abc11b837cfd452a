"""Records what is spent, and says when a budget has run out."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from fleet.core.records import Attempt, Entry, Project, Task, Usage, WorkerRecord
from fleet.core.remote import Allowance
from fleet.core.rules import least
from fleet.core.settings import Route

if TYPE_CHECKING:
    from fleet.daemon.engine import Engine


class Spent(NamedTuple):
    reason: str
    reference: str
    lifts_at: int | None
    """None for a task's budget, which only the user can renew."""


class Budgets:
    """A lead's budgets cover its whole team."""

    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._journal = engine.journal
        self._store = engine.store
        self._ledger = engine.store.ledger
        self._inbox = engine.inbox

    def charge(
        self, worker: WorkerRecord, attempt: Attempt, task: Task, usages: Sequence[Usage]
    ) -> None:
        _, goal = self._payer(worker, task)
        self._engine.cluster.charged(attempt, task, usages, complete=True)
        for usage in usages:
            if goal is not task:
                goal.team_cost_usd += usage.cost_usd
            self._enter(worker, attempt, usage, complete=True)
            worker.cost_usd += usage.cost_usd
            task.cost_usd += usage.cost_usd
            attempt.cost_usd += usage.cost_usd
            attempt.input_tokens += usage.input_tokens
            attempt.output_tokens += usage.output_tokens
            attempt.cache_read_tokens += usage.cache_read_tokens
            attempt.cache_write_tokens += usage.cache_write_tokens

    def mark_incomplete(self, worker: WorkerRecord, attempt: Attempt, task: Task) -> None:
        """A turn ended without a result, so some of its cost was never reported."""
        attempt.cost_complete = task.cost_complete = False
        self._engine.cluster.charged(attempt, task, (), complete=False)
        self._enter(worker, attempt, Usage(attempt.model or "unknown"), complete=False)

    def allowance(self, project: Project, worker: WorkerRecord, task: Task) -> Allowance:
        """What is left for a node, which must keep to it even when it is cut off."""
        total, today = worker.settings.task_budget_usd, self._journal.today()
        daily = (
            max(budget - self._ledger.billed_since_grant(project.id, worker_id, today), 0)
            for _, worker_id, budget in _daily_budgets(project, worker)
        )
        spent = task.cost_usd - task.budget_base_usd
        return Allowance(None if total is None else total - spent, min(daily, default=None))

    def apply_to(self, project: Project, worker: WorkerRecord, task: Task, route: Route) -> bool:
        if task.errand and task.errand.allowance != Allowance():
            return True
        daily = (worker.settings.daily_budget_usd, project.settings.daily_budget_usd)
        return worker.settings.task_budget_usd is not None or (
            route.billed and daily != (None, None)
        )

    def spent(
        self, project: Project, worker: WorkerRecord, task: Task, route: Route
    ) -> Spent | None:
        worker, task = self._payer(worker, task)
        budget, cost = worker.settings.task_budget_usd, task.cost_usd + task.team_cost_usd
        if task.errand:
            left = task.errand.allowance
            budget = least(left.total, left.billed if route.billed else None)
        if budget is not None and cost - task.budget_base_usd >= budget:
            reason = f"Task {task.id} has used its budget of ${budget:.2f} (${cost:.2f})"
            return Spent(reason, f"budget task {task.id}", None)
        if not route.billed:
            return None
        for name, worker_id, budget in _daily_budgets(project, worker):
            if task.errand and worker_id:
                # The hub keeps this one, as that is where the user can renew it.
                continue
            today = self._journal.today()
            if self._ledger.billed_since_grant(project.id, worker_id, today) >= budget:
                return Spent(
                    f"{name} has used its daily budget of ${budget:.2f}",
                    daily_reference(project.id, worker_id),
                    self._journal.next_midnight(),
                )
        return None

    def ask(self, spent: Spent, worker: WorkerRecord, task: Task) -> None:
        if self._store.entries_named(spent.reference):
            return
        daily = spent.lifts_at is not None
        worker, task = self._payer(worker, task)
        self._inbox.open(
            "budget",
            f"{spent.reason}. " + "Continuing grants as much again"
            f"{'; otherwise work resumes at midnight' if daily else ''}.",
            ["continue"] if daily or worker.settings.leads else ["continue", "skip"],
            worker,
            None if daily else task,
            reference=spent.reference,
        )

    def stop_asking(self, worker: WorkerRecord, task: Task, route: Route) -> None:
        """`task` can run, so a new day or a new config has settled what was asked."""
        worker, task = self._payer(worker, task)
        references = [f"budget task {task.id}"]
        if route.billed:
            references += [daily_reference(worker.project_id, id) for id in (worker.id, None)]
        for reference in references:
            self._inbox.close(self._store.entries_named(reference), "the budget has room again")

    def grant(self, entry: Entry) -> None:
        if task := self._store.get(Task, entry.task_id):
            task.budget_base_usd, task.held = task.cost_usd + task.team_cost_usd, None
        else:
            whole = entry.reference == daily_reference(entry.project_id, None)
            worker_id = None if whole else entry.worker_id
            self._ledger.grant(entry.project_id, worker_id, self._journal.today())

    def _payer(self, worker: WorkerRecord, task: Task) -> tuple[WorkerRecord, Task]:
        """The worker and the task whose budgets count."""
        if not (lead := self._engine.workers.get(worker.lead_id or 0)):
            return worker, task
        return lead.record, self._engine.mail.task_at_hand(lead) or task

    def _enter(self, worker: WorkerRecord, attempt: Attempt, usage: Usage, complete: bool) -> None:
        self._ledger.add(
            worker.project_id, self._journal.today(), worker.id, usage, attempt.billed, complete
        )


def _daily_budgets(project: Project, worker: WorkerRecord) -> list[tuple[str, int | None, float]]:
    budgets = (
        (worker.name, worker.id, worker.settings.daily_budget_usd),
        (f"Project {project.name}", None, project.settings.daily_budget_usd),
    )
    return [(name, id, budget) for name, id, budget in budgets if budget is not None]


def daily_reference(project_id: int, worker_id: int | None) -> str:
    return f"budget day {project_id} {worker_id or 'all'}"
