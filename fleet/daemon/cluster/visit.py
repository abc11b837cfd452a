"""A task of the hub's in the hands of a node's worker."""

from fleet.core.jobs import Prepare, Receive, Report
from fleet.daemon.assignment import Assignment
from fleet.daemon.jobs import authorship_of, setup_of
from fleet.git.layout import slug_for


class Visit(Assignment):
    """Its branch comes from the hub, and landing it is the hub's business."""

    def _prepare(self) -> None:
        task, settings = self.task, self._worker.record.settings
        assert task.errand
        if not (parcel := task.errand.parcel):
            self._prepared = True
            return
        place = Prepare(
            cwd=settings.cwd,
            slug=slug_for(task.number, task.name or task.text),
            base=None,
            setup=setup_of(settings),
            existing=task.workspace,
            task=task.number,
            owner=f"{task.id}@{task.created_at}",
        )
        task.repository = task.repository or settings.cwd
        self._start(place if task.workspace else Receive(place, authorship_of(task), parcel))

    def _complete(self, report: Report | None) -> None:
        super()._complete(None)
