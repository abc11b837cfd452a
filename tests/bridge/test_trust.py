"""Pairing, tokens and revocation."""

import stat

import jwt

from fleet.bridge.state import StateFile
from fleet.bridge.trust import Trust
from tests.bridge.wire import TOKEN_SECONDS, BridgeTestCase


class PairingTests(BridgeTestCase):
    def offer(self, code, name="tablet"):
        return self.request("POST", "/api/pair", {"code": code, "name": name}, token=None)

    def test_code_buys_tokens(self):
        """A code buys a device token, which buys an access token, which opens the API."""
        device_token = self.offer(self.trust.offer_code()).body["deviceToken"]
        issued = self.request("POST", "/api/token", token=device_token).body
        self.assertEqual(issued["expiresIn"], TOKEN_SECONDS)
        status = self.request("GET", "/api/status", token=issued["accessToken"])
        self.assertIn("w", status.body["workers"])

    def test_code_works_once(self):
        """A code works once, however it is typed, and a bad name does not use it up."""
        code = self.trust.offer_code()
        self.assert_refused(self.offer(code, " \x1b[2J"), 400, "usage")
        self.assertEqual(self.offer(code.lower().replace("-", " ")).status, 200)
        self.assert_refused(self.offer(code), 401, "unauthorized")

    def test_code_expires(self):
        """A code is short-lived."""
        code = self.trust.offer_code()
        self.rig.pass_time(601)
        self.assert_refused(self.offer(code), 401, "unauthorized")

    def test_attempts_are_limited(self):
        """After ten wrong codes not even the right one is looked at, for a minute."""
        code = self.trust.offer_code()
        self.assertEqual([self.offer("guess").status for _ in range(11)], [401] * 10 + [429])
        self.assertEqual(self.offer(code).headers["Retry-After"], "60")
        self.rig.pass_time(60)
        self.assertEqual(self.offer(code).status, 200)

    def test_new_code_lifts_the_limit(self):
        """A stranger's guesses do not keep the user from pairing."""
        for _ in range(10):
            self.offer("guess")
        self.assertEqual(self.offer(self.trust.offer_code()).status, 200)

    def test_names_differ(self):
        """A name that is taken gets a number, so that `revoke` means one device."""
        self.assertEqual(self.offer(self.trust.offer_code(), "phone").body["name"], "phone-2")

    def test_file(self):
        """The file is private, holds neither code nor token, and is all that a restart needs."""
        code = self.trust.offer_code()
        (path,) = self.file.folder.iterdir()
        self.assertEqual(stat.S_IMODE(path.stat().st_mode), 0o600)
        for secret in code, code.replace("-", ""), self.device_token:
            self.assertNotIn(secret, path.read_text())
        later = Trust(StateFile(self.rig.engine.home), self.rig.clock)
        self.assertEqual(later.verify(self.token), self.trust.verify(self.token))
        self.assertEqual(later.pair(code, "tablet")[1], "tablet")

    def test_failed_write(self):
        """If the file cannot be written, nothing is paired and the code is still good."""
        code, folder = self.trust.offer_code(), self.file.folder
        aside = folder.rename(folder.with_name("aside"))
        folder.touch()
        self.assert_refused(self.offer(code), 503, "failed")
        folder.unlink()
        aside.rename(folder)
        self.assertEqual(self.offer(code).body["name"], "tablet")


class TokenTests(BridgeTestCase):
    def add(self, token):
        return self.request("POST", "/api/tasks", {"worker": "w", "text": "x"}, token=token)

    def test_bad_tokens(self):
        """A missing, forged or misplaced token is refused, and changes nothing."""
        claims = jwt.decode(self.token, options={"verify_signature": False})
        forged = jwt.encode(claims, "k" * 64), jwt.encode(claims, None, "none")
        for token in None, "é", "a.b.c", self.device_token, *forged:
            answer = self.add(token)
            self.assert_refused(answer, 401, "unauthorized")
            self.assertEqual(answer.headers["WWW-Authenticate"], "Bearer")
        self.assertEqual(self.rig.states(), [])

    def test_access_token_buys_nothing(self):
        """An access token cannot prolong itself."""
        self.assert_refused(self.request("POST", "/api/token"), 401, "unauthorized")

    def test_expiry(self):
        """An expired token is refused, and ends the streams that it opened."""
        stream, websocket = self.stream("/api/events"), self.websocket()
        for _ in range(TOKEN_SECONDS // 10 - 1):
            self.rig.pass_time(10)
            websocket.answer_pings()
        self.assertFalse(stream.is_closed or websocket.is_closed)
        self.rig.pass_time(10.5)
        self.assertIn(b": expired", stream.read())
        self.assertTrue(stream.is_closed)
        self.assertEqual(websocket.close_code(), 4401)
        self.assert_refused(self.add(self.token), 401, "expired")

    def test_renewal(self):
        """A WebSocket lives on with its own device's new token, and with no other."""
        websocket = self.websocket(token=self.trust.issue(self.device_token, 5))
        for token, code in (self.pair("other")[1], "unauthorized"), (7, "usage"):
            self.assertEqual(websocket.ask("token.renew", token=token)["error"]["code"], code)
        self.assertIn("result", websocket.ask("token.renew", token=self.token))
        self.rig.pass_time(10)
        self.assertIn("result", websocket.ask("ping"))

    def test_revocation(self):
        """It ends all that the device has open, at once, and leaves other devices alone."""
        path = f"/api/events?since={self.newest()}"
        poll, stream, websocket = self.send("GET", path), self.stream(path), self.websocket()
        other = self.stream(path, token=self.pair("other")[1])
        self.revoke("phone")
        self.assert_refused(poll.answer(), 401, "revoked")
        self.assertTrue(stream.is_closed)
        self.assertEqual(websocket.close_code(), 4403)
        websocket.send_frame(b'{"command": "task.add", "worker": "w", "tasks": [{"text": "x"}]}')
        self.assert_refused(self.add(self.token), 401, "revoked")
        renewal = self.request("POST", "/api/token", token=self.device_token)
        self.assert_refused(renewal, 401, "unauthorized")
        self.emit()
        self.tick()
        self.assertEqual((len(stream.streamed()), len(other.streamed())), (0, 1))
        self.assertEqual(self.rig.states(), [])

    def test_same_name_again(self):
        """A new device of the same name does not bring the old one's tokens back."""
        self.revoke("phone")
        self.pair("phone")
        self.assert_refused(self.add(self.token), 401, "revoked")
