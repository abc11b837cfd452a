"""`fleet bridge` and a real daemon."""

import hashlib
import shutil
import socket
import ssl
import stat
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

from twisted.trial.unittest import SynchronousTestCase
from websockets.exceptions import ConnectionClosed

from fleet.bridge.tls import own_identity
from fleet.core.errors import FleetError, UsageError
from tests.support.bridge import Device, ask, next_message, pair_device, start_bridge
from tests.support.fleet import FLEET, StandinTestCase, until


class ImportTests(SynchronousTestCase):
    def test_costs_nothing_while_off(self):
        """A daemon whose bridge is off loads none of the web libraries."""
        code = "import sys, fleet.bridge.service, fleet.daemon.service; print(*sys.modules)"
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        self.assertEqual({"klein", "autobahn", "jwt", "werkzeug"} & set(loaded), set())


class CertificateTests(SynchronousTestCase):
    def test_kept_while_it_serves(self):
        """The certificate changes only for a new name, or as it nears its end."""
        folder, now = Path(self.mktemp()), time.time()
        first = own_identity(folder, "192.0.2.1", [], now).fingerprint
        self.assertEqual(own_identity(folder, "192.0.2.1", ["more"], now).fingerprint, first)
        moved = own_identity(folder, "192.0.2.2", [], now).fingerprint
        self.assertNotEqual(moved, first)
        self.assertEqual(own_identity(folder, "192.0.2.1", [], now).fingerprint, moved)
        later = now + 800 * 86400
        self.assertNotEqual(own_identity(folder, "192.0.2.1", [], later).fingerprint, moved)

    def test_expired(self):
        """A certificate that has run out is refused, with its date."""
        error = self.assertRaises(UsageError, own_identity, Path(self.mktemp()), "old", [], 10**9)
        self.assertIn("expired on 2003", str(error))


class DaemonTests(StandinTestCase):
    def setUp(self):
        super().setUp()
        self.fleet.start({"name": "w"})

    def test_life(self):
        """It is off until started, outlives a crash, and forgets a device even with no daemon."""
        fleet = self.fleet
        self.assertIn("fleet bridge start", fleet.run("bridge", "pair", status=1).stderr)
        url = fleet.json("bridge", "start", "--listen", "0")["url"]
        self.assertRegex(url, r"^http://127\.0\.0\.1:\d+$")
        shown = fleet.run("bridge", "pair").stdout
        self.assertRegex(shown, rf"(?s)█.*{url}/#code=\w{{4}}-\w{{4}}-\w{{4}}")
        phone, lost = pair_device(fleet), pair_device(fleet, "lost")
        id = phone.post("/api/tasks", worker="w", text="[ask]")["id"]
        fleet.until_entry("permission")

        fleet.kill_daemon()
        fleet.run("bridge", "revoke", "lost")
        fleet.run("start")
        self.assertEqual(lost.request("GET", "/api/inbox").status, 401)
        (entry,) = phone.get("/api/inbox")
        phone.post(f"/api/inbox/{entry['id']}", action="allow")
        self.assertTrue(phone.post("/api/commands/wait", tasks=[id])["ok"])
        self.assertEqual([d["name"] for d in fleet.json("bridge", "devices")], ["phone"])

        with phone.websocket() as websocket, phone.event_stream() as (_, events):
            fleet.call("bridge.revoke", name="phone")
            closed = self.assertRaises(ConnectionClosed, next_message, websocket)
            self.assertEqual(closed.rcvd.code, 4403)
            self.assertEqual(list(events), fleet.events())
        self.assertRaises(UsageError, fleet.call, "bridge.revoke", name="phone")

        fleet.run("bridge", "stop")
        self.assertRaises(ConnectionRefusedError, phone.get, "/healthz")
        fleet.run("restart")
        self.assertRaises(ConnectionRefusedError, phone.get, "/healthz")
        self.assertEqual(fleet.call("bridge.start")["url"], url)
        kept = b"".join(p.read_bytes() for p in Path(fleet.home.path).rglob("*") if p.is_file())
        for secret in phone.device_token, phone.token, shown.split("#code=")[1][:14]:
            self.assertNotIn(secret.encode(), kept)

    def test_bad_settings(self):
        """A start that cannot work says why, and leaves the bridge as it was."""
        fleet, folder = self.fleet, self.fleet.root
        start_bridge(fleet)
        phone = pair_device(fleet)
        for name in "a", "b":
            own_identity(folder / name, "localhost", [], time.time())
        certificate, taken = (
            str(folder / "a/certificate.pem"),
            socket.create_server(("127.0.0.1", 0)),
        )
        self.addCleanup(taken.close)
        for options, reason in (
            ({"listen": "nowhere:x"}, "IP address and a port"),
            ({"listen": "127.0.0.1:70000"}, "IP address and a port"),
            ({"listen": f"127.0.0.1:{taken.getsockname()[1]}"}, "another port"),
            ({"publicUrl": "http://fleet.example.com"}, "https://"),
            ({"publicUrl": "https://example.com/fleet"}, "no path"),
            ({"privateKey": certificate}, "needs --cert"),
            ({"certificate": certificate}, "no PEM private key"),
            ({"certificate": fleet.home.log}, "no PEM certificate"),
            ({"certificate": certificate, "privateKey": str(folder / "b/key.pem")}, "not belong"),
        ):
            error = self.assertRaises(FleetError, start_bridge, fleet, **options)
            self.assertIn(reason, str(error))
            self.assertIn("w", phone.get("/api/status")["workers"])

    def test_worker_cannot_pair(self):
        """A worker's process gets no code, and cannot change where the bridge listens."""
        fleet = self.fleet
        start_bridge(fleet)
        commands = f"{FLEET} bridge pair; {FLEET} bridge start --tls"
        fleet.wait(fleet.add("w", f"[sh ({commands}) > said 2>&1]"))
        self.assertEqual((fleet.project / "said").read_text().count("only the user"), 2)

    def test_trouble_at_start(self):
        """A port that is taken does not stop the daemon, and the bridge says what is wrong."""
        fleet = self.fleet
        url = start_bridge(fleet)
        fleet.kill_daemon()
        with socket.create_server(("127.0.0.1", urlsplit(url).port)):
            fleet.run("start")
            self.assertIn("already in use", fleet.run("bridge", "status").stdout)
        until(lambda: fleet.call("bridge.status")["url"] == url, "the bridge's return")

    def test_tls(self):
        """Beyond loopback there is always TLS, under the certificate whose fingerprint is shown."""
        fleet = self.fleet
        started = fleet.call("bridge.start", listen="0.0.0.0:0")
        port = urlsplit(started["url"]).port
        self.assertIn(started["fingerprint"], fleet.run("bridge", "status").stdout)
        self.assertRaises(ConnectionError, Device(f"http://127.0.0.1:{port}").get, "/healthz")
        served = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", port)))
        self.assertEqual(hashlib.sha256(served).digest().hex(":").upper(), started["fingerprint"])
        for path in Path(fleet.home.path, "bridge").iterdir():
            self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)

        self.assertEqual(
            fleet.call("bridge.start", tls=True)["fingerprint"], started["fingerprint"]
        )
        phone = pair_device(fleet, tls=ssl.create_default_context(cafile=started["certificate"]))
        with phone.websocket() as websocket:
            self.assertEqual(ask(websocket, "events.follow")["result"], fleet.events())

        own = own_identity(fleet.root / "own", "127.0.0.1", ["*.example.com"], time.time())
        shutil.copy(fleet.root / "own/key.pem", fleet.project)
        given = fleet.json("bridge", "start", "--cert", own.path, "--key", "key.pem")
        self.assertEqual(given["fingerprint"], own.fingerprint)
        phone.tls = ssl.create_default_context(cafile=own.path)
        for host, status in ("fleet.example.com", 200), ("example.net", 403):
            self.assertEqual(phone.request("GET", "/healthz", None, {"Host": host}).status, status)
