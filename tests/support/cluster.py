"""A hub, its nodes, NATS and a git remote: on loopback, or each on a host of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from fleet.demo.sandbox import bundled_claude
from tests.support.fleet import Fleet, standin_fleet, until
from tests.support.model import Model
from tests.support.nats import PASSWORD, Nats, listens
from tests.support.network import SERVER_ADDRESS, Host, Network
from tests.support.repository import Repository

_GIT_PORT = 9418


class HostedModel(Model):
    """The scripted model, on the loopback of one host."""

    def __init__(self, host):
        self._host = host
        with host.entered():
            super().__init__()

    def _control(self, route, argument):
        with self._host.entered():
            return super()._control(route, argument)


def start_cluster(test, **options):
    """A cluster that ends with `test`, and in which no daemon may log a traceback."""
    root = tempfile.mkdtemp(prefix="fleet-test-")
    test.addCleanup(shutil.rmtree, root, ignore_errors=True)
    cluster = Cluster(root, **options)
    test.addCleanup(cluster.close)
    test.addCleanup(
        lambda: test.assertNotIn("Traceback", "".join(one.log() for one in cluster.machines))
    )
    return cluster


class Cluster:
    def __init__(self, root, *, hosts=False, real_claude=False, lease=4):
        self._real_claude, self._lease = real_claude, lease
        self.nodes = {}
        with ExitStack() as self._cleanups:
            self.root = Path(root).resolve()
            self.network = Network() if hosts else None
            if hosts:
                self._cleanups.callback(self.network.close)
                place = (self.network.server, SERVER_ADDRESS)
                self.nats = Nats(self.root / "nats", *place, tls=True, password=True)
            else:
                self.nats = Nats(self.root / "nats")
            self._cleanups.callback(self.nats.kill)
            self.options = ["--nats-ca", self.nats.ca] if hosts else []
            self.hub = self.add_machine("hub")
            self._cleanups = self._cleanups.pop_all()

    def close(self):
        self._cleanups.close()

    @property
    def machines(self):
        return [self.hub, *self.nodes.values()]

    def add_machine(self, name):
        """A `Fleet` whose commands run on its `host`, with a `model` there if claude is real."""
        host = self.network.add_host() if self.network else Host()
        if self._real_claude:
            model = HostedModel(host)
            self._cleanups.callback(model.stop)
            machine = Fleet(self.root / name, model.url, bundled_claude())
            machine.model = model
        else:
            machine = standin_fleet(self.root / name)
        machine.host, machine.run = host, _on(host, machine.run)
        (machine.user_home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = t@example.com\n"
        )
        self._cleanups.callback(machine.close)
        return machine

    def make_repository(self, files):
        self.repository = Repository(self.hub.project, self.hub.environment)
        self.repository.create(files)
        self.remote = Repository(self.root / "project.git", self.hub.environment)
        self.repository.git("clone", "--bare", ".", self.remote.path)
        url = self._serve_git() if self.network else self.remote.path
        self.repository.git("remote", "add", "origin", url)

    def start_hub(self, *instances, **top_level):
        self.hub.configure(*instances, **top_level)
        self.hub.run(
            *("start", "--cluster", self.nats.url, "--lease", self._lease, *self.options),
            env=self.secret,
        )

    def join(self, name, *instances, **top_level):
        node = self.nodes[name] = self.add_machine(name)
        node.configure(*instances, **top_level)
        node.run("join", self.nats.url, "--name", name, *self.options, env=self.secret)
        return node

    @property
    def secret(self):
        return {"FLEET_NATS_PASSWORD": PASSWORD} if self.network else {}

    def until_node(self, name, state):
        def is_so():
            rows = self.hub.call("node.list")
            return any((r["name"], r["state"]) == (name, state) and r["workers"] for r in rows)

        until(is_so, f"{name} to be {state}")

    def _serve_git(self):
        server = self.network.server
        command = ["git", "daemon", "--export-all", "--enable=receive-pack", "--reuseaddr"]
        command += [f"--listen={SERVER_ADDRESS}", f"--base-path={self.root}", self.remote.path]
        with server.entered():
            daemon = subprocess.Popen(
                command, env=self.remote_environment, stderr=subprocess.DEVNULL, process_group=0
            )
        self._cleanups.callback(daemon.wait)
        self._cleanups.callback(os.killpg, daemon.pid, signal.SIGKILL)
        until(lambda: listens(server, SERVER_ADDRESS, _GIT_PORT), "git daemon")
        return f"git://{SERVER_ADDRESS}/project.git"

    @property
    def remote_environment(self):
        return {"PATH": self.hub.environment["PATH"], "HOME": str(self.root)}


def _on(host, function):
    def hosted(*arguments, **options):
        with host.entered():
            return function(*arguments, **options)

    return hosted
