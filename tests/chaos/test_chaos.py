"""Short chaos runs. `make chaos` has the long ones."""

import tempfile

from twisted.trial.unittest import SynchronousTestCase

from tests.chaos.driver import run_chaos
from tests.chaos.hosts import FAULTS, run_on_hosts
from tests.chaos.scenarios import backlog, queues
from tests.chaos.witnesses import RealClaude, Standin


class ChaosTests(SynchronousTestCase):
    def survives(self, witness, scenario, tasks, kills):
        with tempfile.TemporaryDirectory(prefix="fleet-chaos-") as root:
            report = run_chaos(root, witness, scenario, tasks=tasks, kills=kills, seed=1)
        self.assertEqual(report.breaches, {})
        counts = report.counts
        self.assertEqual((counts["tasks done"], counts["daemon kills"]), (tasks, kills))
        return counts

    def queues_survive(self, witness, tasks, kills):
        counts = self.survives(witness, queues, tasks, kills)
        self.assertGreater(counts["daemon kills with a turn in flight"], 0)
        self.assertGreater(counts["requests answered"], 0)

    def test_standin(self):
        """Kills of the daemon and its workers lose no task, and repeat none without cause."""
        self.queues_survive(Standin, tasks=120, kills=12)

    def test_real_claude(self):
        """The same holds on the real claude."""
        self.queues_survive(RealClaude, tasks=32, kills=10)

    def test_backlog(self):
        """With git jobs killed too, each task lands once or waits in the inbox with its work."""
        counts = self.survives(Standin, backlog, tasks=14, kills=6)
        self.assertGreater(counts["jobs killed"], 0)
        self.assertGreater(counts["tasks landed"], 0)
        self.assertGreater(counts["tasks in the inbox"], 0)

    def test_hosts(self):
        """Across hosts, through each kind of fault, each task is done once and lands once."""
        with tempfile.TemporaryDirectory(prefix="fleet-chaos-") as root:
            report = run_on_hosts(root, tasks=14, kills=len(FAULTS), seed=1)
        self.assertEqual(report.breaches, {})
        self.assertEqual(report.counts["  of them on nodes"], 14)
