"""The other machines of a cluster, and what waits to reach them."""

from fleet.core.records import Peer, Task
from fleet.store.mapper import Mapper


class PeerQueries:
    def __init__(self, mapper: Mapper) -> None:
        self._mapper = mapper

    def of_project(self, project_id: int) -> list[Peer]:
        return self._mapper.select(Peer, "project_id = ? ORDER BY id", project_id)

    def append(self, peer: Peer, text: str) -> None:
        peer.sent += 1
        self._mapper.execute_later("INSERT INTO outbox VALUES (?, ?, ?)", peer.id, peer.sent, text)

    def unconfirmed(self, peer: Peer, after: int, last: int) -> list[tuple[int, str]]:
        return self._mapper.execute(
            "SELECT seq, text FROM outbox WHERE peer_id = ? AND seq > ? AND seq <= ? ORDER BY seq",
            *(peer.id, after, last),
        )

    def confirm(self, peer: Peer, seq: int) -> None:
        peer.confirmed = seq
        self._mapper.execute("DELETE FROM outbox WHERE peer_id = ? AND seq <= ?", peer.id, seq)

    def guests(self, project_id: int, worker: str) -> list[Task]:
        """The hub's tasks that `worker` has yet to account for."""
        ids = self._mapper.execute(
            "SELECT id FROM tasks INDEXED BY tasks_of_hub "
            "WHERE project_id = ? AND queue = ? AND owes_report = 1",
            *(project_id, worker),
        )
        return [task for (id,) in ids if (task := self._mapper.get(Task, id))]
