"""A start or a join that cannot work names its cause, and leaves no daemon."""

import subprocess
import sys
from pathlib import Path

from twisted.trial.unittest import SynchronousTestCase

from fleet.client.locks import daemon_exists
from fleet.cluster.address import read_access
from fleet.cluster.server import read_credentials
from fleet.core.errors import UsageError
from tests.support.cluster import start_cluster
from tests.support.nats import PASSWORD, Nats, free_port
from tests.support.network import SERVER_ADDRESS


class RefusalTests(SynchronousTestCase):
    def refused(self, machine, cause, *arguments, **options):
        done = machine.run(*arguments, status=None, **options)
        self.assertIn(cause, done.stderr)
        self.assertIn(done.returncode, (1, 2))
        self.assertFalse(daemon_exists(machine.home))

    def server(self, cluster, name, *place, **options):
        server = Nats(cluster.root / name, *place, **options)
        self.addCleanup(server.kill)
        return server

    def test_server(self):
        """It must be there, have JetStream, and accept the credentials."""
        cluster = start_cluster(self)
        hub, start = cluster.hub, ("start", "--cluster")
        self.refused(hub, "Cannot reach a NATS server", *start, f"127.0.0.1:{free_port()}")
        self.refused(
            hub, "has no JetStream", *start, self.server(cluster, "a", jetstream=False).url
        )
        self.refused(hub, "has no TLS", *start, cluster.nats.url.replace("nats:", "tls:"))
        guarded = self.server(cluster, "b", tls=True, password=True)
        right, wrong = ({"FLEET_NATS_PASSWORD": word} for word in (PASSWORD, "wrong"))
        self.refused(hub, "is not trusted", *start, guarded.url, env=right)
        trusted = (guarded.url, "--nats-ca", guarded.ca)
        self.refused(hub, "refuses these credentials", *start, *trusted, env=wrong)

    def test_open_server(self):
        """Over a network, a server that asks for no credentials is not used."""
        cluster = start_cluster(self, hosts=True)
        server = self.server(cluster, "open", cluster.network.server, SERVER_ADDRESS, tls=True)
        arguments = ("start", "--cluster", server.url, "--nats-ca", server.ca)
        self.refused(cluster.hub, "lets anyone in", *arguments, env=cluster.secret)

    def test_names_and_versions(self):
        """There is one hub, one node to a name, and one version."""
        cluster = start_cluster(self, lease=30)
        other, url = cluster.add_machine("other"), cluster.nats.url
        self.refused(other, "has no hub", "join", url, "--name", "a")
        cluster.start_hub({"name": "w"})
        cluster.join("a", {"name": "w"}).run("join", url, "--name", "a")
        self.refused(other, "has a hub already", "start", "--cluster", url)
        self.refused(other, "has a node named a already", "join", url, "--name", "a")
        self.refused(other, "--name cannot be", "join", url, "--name", "a/b")
        older = "import fleet; fleet.__version__ = '0.0.1'; import fleet.__main__"
        done = subprocess.run(
            [sys.executable, "-c", older, "join", url, "--name", "b"],
            cwd=other.project,
            env=other.environment,
            capture_output=True,
            text=True,
        )
        self.assertIn("and this is 0.0.1", done.stderr)
        other.run("start", "--cluster", f"{url}/another")

    def test_address(self):
        """Over a network, TLS and credentials are required before anything is sent."""
        for url, cause in (
            ("nats://user:secret@nats.example", "needs TLS"),
            ("tls://nats.example", "needs credentials"),
            ("https://nats.example", "looks like"),
            ("tls://nats.example:port", "looks like"),
            ("localhost/a.b", "names the cluster"),
        ):
            error = self.assertRaises(UsageError, read_access, url, "machine", None)
            self.assertIn(cause, str(error))
        access = read_access(" tls://me:p%40ss@[2001:db8::1]/shop\n", "machine", None)
        self.assertEqual(
            (access.address, access.user, access.password),
            ("tls://[2001:db8::1]:4222/shop", "me", "p@ss"),
        )

    def test_credentials_file(self):
        """It may have Windows line ends. Any other file is refused by name."""
        path = Path(self.mktemp())
        text = f"-BEGIN NATS USER JWT-\na.b.c\n-END-\n\n-BEGIN USER NKEY SEED-\nSU{'A' * 56}\n-END-"
        path.write_text(text, newline="\r\n")
        self.assertEqual(read_credentials(str(path)).data.strip(), text)
        path.write_text(text.partition("\n\n")[2])
        self.assertIn(str(path), str(self.assertRaises(UsageError, read_credentials, str(path))))

    def test_one_machine_needs_no_client(self):
        """Neither the daemon nor `fleet start` imports it."""
        program = (
            "import sys, fleet.daemon.service, fleet.cli.running; print('nats' in sys.modules)"
        )
        self.assertEqual(subprocess.check_output([sys.executable, "-c", program]), b"False\n")
