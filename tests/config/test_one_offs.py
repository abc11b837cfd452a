"""What a session's request may hold, and how it combines with the project's settings."""

import msgspec
from msgspec.structs import replace
from twisted.trial.unittest import SynchronousTestCase

from fleet.claude.environment import API_KEY, BASE_URL, MANAGED, PLACEHOLDER_KEY
from fleet.config.one_offs import for_session
from fleet.core.errors import UsageError
from fleet.core.one_offs import StartSession
from fleet.core.settings import Environment, Route, WorkerSettings

REPO = "https://git.example/shop.git"
LIKE = WorkerSettings(
    name="main",
    cwd="/",
    check="make test",
    routes=tuple(Route(payer=n, billed=True, account=n, seal=n) for n in ("first", "spare")),
)
ENVIRONMENT = Environment(
    shell={"HOME": "/home/user", API_KEY: "the-shells-key"},
    variables={
        "first": {API_KEY: "the-first-key", "ANTHROPIC_CUSTOM_HEADERS": "a: b", "COLOUR": "red"},
        "spare": {API_KEY: "the-spare-key"},
    },
)


def outfit(like=LIKE, **fields):
    request = msgspec.convert({"text": "x", "source": {"repo": REPO}, **fields}, StartSession)
    return for_session("session-1", request, like, ENVIRONMENT)


class RequestTests(SynchronousTestCase):
    def refuses(self, where, **fields):
        with self.assertRaises(UsageError, msg=str(fields)) as caught:
            outfit(**fields)
        self.assertIn(where, str(caught.exception))
        self.assertNotIn("hunter2", str(caught.exception))

    def test_repositories(self):
        """A repository is a URL or a path: never an option, a helper or a place for a secret."""
        for repo in (
            *("--upload-pack=x", "ext::sh -c x", "ext::x", "fd::1", "ssh://-oProxyCommand=x/a"),
            *("-oProxyCommand=x:a", "host:-x", "shop", "", "ftp://host/a", "/a\nb", "/a\0"),
            *("https://me:hunter2@host/a", "https://host/a?t=hunter2", "ssh://me:hunter2@host/a"),
        ):
            self.refuses("$.source.repo", source={"repo": repo})
        for repo in ("git@host:me/shop.git", "ssh://git@host:22/shop", "/My Work/é", "file:///a"):
            self.assertEqual(outfit(source={"repo": repo}).settings.one_off.clone.repo, repo)

    def test_refs(self):
        """A ref is one name: no option, refspec or revision expression."""
        for ref in ("--upload-pack=x", "+a", "a:b", "a*", "a..b", "a^", "@{1}", "a b", "", "a/"):
            self.refuses("$.source.ref", source={"repo": REPO, "ref": ref})
        for ref in ("v1.2", "feature/日本語", "refs/pull/7/head", "0" * 40):
            settings = outfit(source={"repo": REPO, "ref": ref}).settings
            self.assertEqual(settings.one_off.clone.ref, ref)

    def test_other_fields(self):
        """Each fault is named by its place, without its value."""
        for repo in ("http://git.example/a", "git@host:a"):
            self.refuses("$.source.token", source={"repo": repo, "token": "hunter2"})
        self.refuses("$.source.token", source={"repo": REPO, "token": "hunter2\nX: y"})
        self.refuses("$.source", source=None)
        self.refuses("$.apiBaseUrl", apiBaseUrl="hunter2")
        self.refuses("$.apiKey", apiKey="")
        self.refuses("$.model", model="--help")
        self.refuses("$.allow[0]", allow=["rm -rf"])
        self.refuses("NUL", env={"A": "hunter2\0"})
        self.refuses("bytes", env={"A": "x" * 200_000})
        for name in ("A B", MANAGED, "CLAUDE_CODE_USE_BEDROCK", "FLEET_MCP_0"):
            self.refuses("$.env", env={name: "1"})
        self.refuses("$.mcpConfig", mcpConfig={"servers": {}})
        self.refuses("$.mcpConfig.a", mcpConfig={"mcpServers": {"a": {}}})

    def test_endpoint_inherits_no_way_to_pay(self):
        """An endpoint gets no key, header or fallback of the project's, however it is given."""
        url = "https://gateway.example"
        for fields in ({"apiBaseUrl": url}, {"env": {BASE_URL: url}}):
            self.assertEqual(
                list(outfit(**fields).variables.values()),
                [{BASE_URL: url, API_KEY: PLACEHOLDER_KEY, MANAGED: "1", "COLOUR": "red"}],
            )

    def test_variables_join_each_route(self):
        """Without a key of its own it pays as its model does, and its seals tell nothing."""
        one, other = (outfit(env={"PIN": pin}) for pin in ("1234", "4321"))
        self.assertEqual(
            [(variables[API_KEY], variables["PIN"]) for variables in one.variables.values()],
            [("the-first-key", "1234"), ("the-spare-key", "1234")],
        )
        self.assertEqual(one.settings, other.settings)
        self.assertIsNone(one.settings.check)

    def test_header_names_no_variable(self):
        """Claude would fill a header from the project's variables, so none may still name one."""
        for value in ("${GITHUB_TOKEN}", "${GITHUB_TOKEN:-x}", "${INDIRECT}", "${DOLLAR}{HOME}"):
            server = {"url": "https://a.example", "headers": {"X-A": value}}
            env = {"INDIRECT": "${GITHUB_TOKEN}", "DOLLAR": "$"}
            self.refuses("headers", env=env, mcpConfig={"mcpServers": {"a": server}})

    def test_projects_key_is_not_diverted(self):
        """Only a session with a key of its own may choose where claude's requests go."""
        for name in (
            *("ANTHROPIC_UNIX_SOCKET", "HTTP_PROXY", "https_proxy", "NODE_EXTRA_CA_CERTS"),
            *("NODE_TLS_REJECT_UNAUTHORIZED", "ANTHROPIC_BEDROCK_BASE_URL"),
        ):
            self.refuses("give an apiKey", env={name: "hunter2"})
            (variables,) = outfit(env={name: "x"}, apiKey="its-own").variables.values()
            self.assertEqual((variables[name], variables[API_KEY]), ("x", "its-own"))

    def test_source_inherits_no_bypass(self):
        """Another's code does not run unasked because the project's own does."""
        like = replace(LIKE, permissions="bypass")
        self.assertEqual(outfit(like).settings.permissions, "auto")

    def test_parts_of_values(self):
        """A URL's password and a key's lines are secrets alone, unless that is a plain word."""
        env = {
            "DATABASE_URL": "postgres://app:Hunter2%2Fpw@db.example/shop",
            "LOCAL": "postgres://app:postgres@localhost",
            "SIGNING_KEY": "first-line-1\r\n  second-line-2\nthird-line-3\n",
        }
        masks = outfit(env=env).secrets.masks
        everywhere = {mask.text for mask in masks if mask.everywhere}
        self.assertLessEqual({"Hunter2%2Fpw", "Hunter2/pw", "second-line-2"}, everywhere)
        self.assertIn("postgres", {mask.text for mask in masks} - everywhere)

    def test_masking(self):
        """Secrets are masked, also where they are a part of a value; plain words are not."""
        server = {"url": "https://a.example/?t=in-the-query", "headers": {"X-Auth": "Bearer ${T}"}}
        env = {"NODE_ENV": "production", "PASSWORD": "swordfish", "T": "abcdefghij"}
        made = outfit(env=env, mcpConfig={"mcpServers": {"a": server}})
        masked = {mask.text for mask in made.secrets.masks}
        self.assertLessEqual({"swordfish", "in-the-query", "abcdefghij"}, masked)
        self.assertNotIn("production", masked)
        self.assertNotIn("example", " ".join(made.settings.args))
