"""A session's clone: how it is fetched, and when it may be deleted."""

import os

from msgspec.structs import replace

from fleet.core.one_off_settings import SET_FOR_COMMANDS, SOURCE_TOKEN, UNSET_FOR_COMMANDS, Clone
from fleet.git.job import perform
from tests.git.project import GitTestCase, commit, git, read, write
from tests.support.git_server import GitServer


class CloneTests(GitTestCase):
    def setUp(self):
        super().setUp()
        self.source, self.repo = self.repo, self.root / "clone"
        self.clone = Clone(repo=str(self.source))

    def is_kept(self, **fields):
        self.expect(self.remove(clone=self.clone, **fields), "ok")
        return self.repo.exists()

    def test_ignored_file(self):
        """The copy of an ignored file that claude wrote keeps the clone that holds it."""
        workspace = self.started(clone=self.clone)
        write(workspace.path, {".env": "the report\n"})
        report = perform(replace(self.finish_job(workspace), written=(".env",)))
        self.expect(report, "unchanged")
        self.assertTrue(self.is_kept())
        self.assertEqual(read(self.repo, ".git/fleet/.ignored/7-task/.env"), "the report\n")

    def test_tags(self):
        """The source's tags are no work, even off its branches. A new tag is, on any commit."""
        git(self.source, "switch", "--detach")
        commit(self.source, {"a.txt": "released\n"})
        git(self.source, "tag", "-m", "Release", "releases/1")
        git(self.source, "switch", "main")
        self.started(clone=self.clone)
        self.assertFalse(self.is_kept())
        for has_commit in (False, True):
            path = self.started(clone=self.clone).path
            git(path, "switch", "-c", "aside")
            if has_commit:
                commit(path, {"a.txt": "aside\n"})
            git(path, "tag", "mine")
            git(path, "switch", "fleet/7-task")
            self.assertTrue(self.is_kept())
            self.assertFalse(self.is_kept(whole=True, force=True))

    def test_landed(self):
        """A clone with landed work goes only when asked to, once its source has that work."""
        self.expect(self.land(self.finished({"b.txt": "new\n"}, clone=self.clone)), "ok")
        self.assertTrue(self.is_kept(force=True))
        refusal = self.remove(clone=self.clone, whole=True)
        self.expect(refusal, "blocked", None, str(self.repo), "only copy of a commit", "--force")
        git(self.repo, "push", "origin", "main:proposal")
        self.assertFalse(self.is_kept(whole=True))

    def test_token_despite_rewrites(self):
        """The user's rule that sends a server to ssh holds for no part of a clone with a token."""
        server = GitServer(self.root, "the-token", dict(os.environ))
        self.addCleanup(server.stop)
        self.new_repository("library", {"lib.txt": "one\n"})
        git(self.source, "-c", "protocol.file.allow=always", "submodule", "add", "../library")
        git(self.source, "commit", "-qm", "Add the library")
        rule = f"url.ssh://git@127.0.0.1:{server.server_port}/.insteadOf"
        git(self.source, "config", "--global", rule, f"{server.url}/")
        os.environ[SOURCE_TOKEN] = "the-token"
        workspace = self.started(clone=Clone(repo=f"{server.url}/shop", username="me"))
        self.assertEqual(read(workspace.path, "library/lib.txt"), "one\n")

    def test_variables_are_for_commands(self):
        """A session's variables reach its check, whose report masks them, and not git."""
        trace = self.root / "trace"
        own = {"GIT_TRACE": str(trace), "DB_PASSWORD": "swordfish"}
        os.environ.update({SET_FOR_COMMANDS + name: value for name, value in own.items()})
        os.environ.update({f"{UNSET_FOR_COMMANDS}LOST": "1", "LOST": "the shell's"})
        workspace = self.started(clone=self.clone)
        write(workspace.path, {"b.txt": "new\n"})
        report = self.finish(workspace, 'echo "$DB_PASSWORD ${LOST-unset}"; false')
        self.assertEqual((report.output, trace.exists()), ("[$DB_PASSWORD] unset\n", False))
