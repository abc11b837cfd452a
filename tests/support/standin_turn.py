"""One turn of the stand-in, as directives anywhere in the prompt describe it.

These play in the order written, and then the turn ends with "Done: <prompt, shortened>":

    [sleep SECONDS]     the model takes this long
    [gate PATH]         the model waits until this file exists
    [tools COUNT]       that many tool calls, one to a model reply
    [burst COUNT]       that many tool calls and their results in one cheap write, for load
    [sh COMMAND]        a Bash call that really runs; no `]` in it
    [ask]               a Bash call that needs permission, whatever the mode
    [question]          an AskUserQuestion call
    [bigline BYTES]     a tool result of this size
    [junk]              a line that is no JSON, and one of an unknown type
    [orphan]            a child in its own session, left running; its pid goes in ./orphan.pid
    [crash N]           exit with status 1
    [hang N]            the model never answers; an interrupt still works
    [freeze N]          the process stops reading and writing
    [error KIND N]      the API fails: 400, 401, 403, 404, 429, 500, 529, balance or drop
    [limit SECONDS N]   a plan's usage limit, which says that it lifts after SECONDS

N, if given, confines the fault to the first N times that its line of the prompt is played under
this HOME. Give each task a line of its own wording. These hold wherever they stand:

    [cost USD]          the cost of each model reply in the turn, in place of 0.006
    [stray]             first, a result that nobody asked for
    [ignore-term]       SIGTERM is ignored from now on
"""

import io
import json
import os
import re
import signal
import sys
import time
import zlib

from standin_claude import STATE, Interrupted, append, emit, new_id

DIRECTIVE = re.compile(r"\[([a-z-]+)(?: ([^\]]*))?\]")
AHEAD_OF_THE_TURN = ("cost", "stray", "ignore-term")

# Status, the error's name in a retry (None if it is not retried), its name at the end, its text.
API_ERRORS = {
    "400": (400, None, "unknown", "API Error: 400 Invalid request"),
    "401": (401, "authentication_failed", "authentication_failed", "Invalid API key"),
    "403": (403, None, "authentication_failed", "API Error: 403"),
    "404": (404, None, "model_not_found", "There's an issue with the selected model"),
    "429": (429, "rate_limit", "rate_limit", "API Error: Request rejected (429)"),
    "500": (500, "server_error", "server_error", "API Error: 500 Internal server error"),
    "529": (529, "overloaded", "server_error", "API Error: 529 Overloaded"),
    "balance": (400, None, "billing_error", "Credit balance is too low"),
    "drop": (None, "unknown", "server_error", "API Error: Connection dropped (ECONNRESET)"),
}


class Ended(Exception):
    """The turn is over early. The argument holds the fields of its result."""


class Turn:
    def __init__(self, claude, messages):
        self._claude = claude
        self._opening = messages
        self._messages = []
        self._directives = []
        self._line = ""
        self._reply_cost = 0.006
        self._denials = []
        self._recorded_call = None
        self._in_tools = False

    def play(self):
        claude = self._claude
        claude.remember()
        self._begin(self._opening)
        claude.say_init(self._uuids())
        try:
            ending = self._work()
        except Ended as ended:
            (ending,) = ended.args
        except Interrupted:
            ending = self._aborted()
        state = "cancelled" if ending.get("is_error") else "completed"
        self._journal("finish" if ending["terminal_reason"] == "completed" else "fail")
        for message in self._messages[len(self._opening) :]:
            claude.report(message, state)
        claude.say_result(
            user_message_uuids=self._uuids(), permission_denials=self._denials, **ending
        )
        for message in self._opening:
            claude.report(message, state)

    def _uuids(self):
        return [message["uuid"] for message in self._messages]

    def _begin(self, messages):
        self._messages += messages
        self._journal("begin", messages)
        for message in messages:
            for line in message["text"].splitlines():
                for name, argument in DIRECTIVE.findall(line):
                    action = getattr(self, "_do_" + name.replace("-", "_"), None)
                    if name in AHEAD_OF_THE_TURN:
                        action(argument)
                    elif action:
                        self._directives.append((action, argument, line))
            self._claude.report(message, "started")

    def _work(self):
        while self._directives:
            action, argument, self._line = self._directives.pop(0)
            action(argument)
        prompt = " ".join(word for message in self._opening for word in message["text"].split())
        text = "Done: " + (prompt if len(prompt) <= 80 else prompt[:79] + "…")
        self._reply({"type": "text", "text": text})
        return {"result": text, "terminal_reason": "completed", "api_error_status": None}

    def _aborted(self):
        self._claude.kill_tool()
        self._say_user({"type": "text", "text": "[Request interrupted by user]"})
        return {
            "subtype": "error_during_execution",
            "is_error": True,
            "errors": ["[ede_diagnostic] result_type=user"],
            "terminal_reason": "aborted_tools" if self._in_tools else "aborted_streaming",
        }

    def _journal(self, event, messages=None):
        if path := os.environ.get("STANDIN_JOURNAL"):
            entry = {"event": event, "pid": os.getpid(), "session": self._claude.session}
            for message in self._messages if messages is None else messages:
                prompt = {"uuid": message["uuid"], "text": message["text"], "time": time.time()}
                append(path, entry | prompt)

    def _reply(self, block):
        claude = self._claude
        claude.wait(seconds=0)
        claude.remember(answered=self._uuids())
        claude.spent = (claude.spent[0] + 1, claude.spent[1] + self._reply_cost)
        self._say_assistant(claude.model, block)

    def _say_assistant(self, model, block, **fields):
        message = {"type": "message", "role": "assistant", "model": model, "content": [block]}
        self._claude.say("assistant", message=message, parent_tool_use_id=None, **fields)

    def _say_user(self, block):
        message = {"role": "user", "content": [block]}
        self._claude.say("user", message=message, parent_tool_use_id=None)

    def _use_tool(self, name, arguments, perform):
        """Play one call. `perform` takes it and returns its output and whether it failed."""
        call = {"tool_name": name, "tool_use_id": f"toolu_{new_id()}", "tool_input": arguments}
        result = {"type": "tool_result", "tool_use_id": call["tool_use_id"]}
        self._reply(
            {"type": "tool_use", "id": call["tool_use_id"], "name": name, "input": arguments}
        )
        self._in_tools = True
        try:
            output, failed = perform(call)
        except Interrupted:
            self._say_user(result | {"content": "The tool use was rejected.", "is_error": True})
            raise
        self._say_user(result | {"content": output, "is_error": failed})
        self._call_back(call | {"tool_response": output})
        self._claude.wait(seconds=0)
        self._in_tools = False
        self._begin(self._claude.take_joiners())

    def _call_back(self, call):
        claude = self._claude
        hook = {"hook_event_name": "PostToolBatch", "session_id": claude.session}
        for matcher in (claude.callbacks or {}).get("PostToolBatch", ()):
            for callback in matcher["hookCallbackIds"]:
                input = hook | {"tool_calls": [call]}
                answer = claude.ask_host("hook_callback", callback_id=callback, input=input)
                if answer and answer.get("continue") is False:
                    raise Ended({"result": "", "terminal_reason": "hook_stopped"})

    def _ask_permission(self, call, **fields):
        self._denials.append(call)
        answer = self._claude.ask_host(
            "can_use_tool",
            tool_name=call["tool_name"],
            tool_use_id=call["tool_use_id"],
            input=call["tool_input"],
            **fields,
        ) or {"behavior": "deny", "message": "Tool permission request failed"}
        if answer["behavior"] == "deny":
            return answer["message"], True
        self._denials.pop()
        return json.dumps(answer.get("updatedInput", {}).get("answers", "Allowed")), False

    def _shell(self, command, input=""):
        # Slow to import, and many turns run no command.
        import subprocess
        import tempfile

        with tempfile.TemporaryFile("w+") as stdin, tempfile.TemporaryFile("w+") as output:
            stdin.write(input)
            stdin.seek(0)
            marks = {"CLAUDE_PID": str(os.getpid()), "CLAUDE_CODE_SESSION_ID": self._claude.session}
            self._claude.tool = tool = subprocess.Popen(
                command,
                shell=True,
                env=os.environ | marks,
                stdin=stdin,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            self._claude.wait(lambda: tool.poll() is not None, poll=0.003)
            output.seek(0)
            return output.read().rstrip(), tool.returncode != 0

    def _is_due(self, fault, times):
        if not times:
            return True
        tally = f"{STATE}/{fault}-{zlib.crc32(ascii(self._line).encode())}"
        with open(tally, "ab", buffering=0) as file:
            file.write(b".")
            return file.tell() <= int(times)

    def _fail(self, status, error, text, **fields):
        fields["api_error_status"] = status
        block = {"type": "text", "text": text}
        self._say_assistant("<synthetic>", block, error=error, is_api_error_message=True, **fields)
        raise Ended({"is_error": True, "terminal_reason": "api_error", "result": text, **fields})

    def _do_sleep(self, seconds):
        self._claude.wait(seconds=float(seconds))

    def _do_gate(self, path):
        self._claude.wait(lambda: os.path.exists(path), poll=0.02)

    def _do_tools(self, count):
        for number in range(int(count)):
            self._use_tool(
                "Bash", {"command": f"echo {number}"}, lambda _, n=number: (f"{n}", False)
            )

    def _do_burst(self, count):
        if self._recorded_call is None:
            # Slow to import, and most turns have no burst.
            from contextlib import redirect_stdout

            with redirect_stdout(io.StringIO()) as recording:
                call = {"type": "tool_use", "id": f"toolu_{new_id()}", "name": "Bash"}
                self._say_assistant(self._claude.model, call | {"input": {"command": "echo busy"}})
                result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": False}
                self._say_user(result | {"content": "busy"})
            self._recorded_call = recording.getvalue()
        print(self._recorded_call * int(count), end="", flush=True)

    def _do_sh(self, command):
        self._use_tool("Bash", {"command": command}, lambda _: self._shell(command))

    def _do_ask(self, _):
        rules = [{"toolName": "Bash", "ruleContent": "touch asked *"}]
        always = {"type": "addRules", "rules": rules, "behavior": "allow"}
        suggestions = [always | {"destination": "localSettings"}]
        self._use_tool(
            "Bash",
            {"command": "touch asked"},
            lambda call: self._ask_permission(call, permission_suggestions=suggestions),
        )

    def _do_question(self, _):
        options = [{"label": label, "description": label} for label in ("Yes", "No")]
        entry = {"question": "Go on?", "header": "Question", "options": options}
        questions = [entry | {"multiSelect": False}]
        self._use_tool("AskUserQuestion", {"questions": questions}, self._ask_permission)

    def _do_bigline(self, size):
        self._use_tool("Bash", {"command": "cat big"}, lambda _: ("x" * int(size), False))

    def _do_junk(self, _):
        print("This is not JSON.")
        emit("type_from_a_later_version")

    def _do_orphan(self, _):
        self._do_sh("sleep 600 & echo $! > orphan.pid")

    def _do_crash(self, times):
        if self._is_due("crash", times):
            sys.exit("The stand-in crashed as directed.")

    def _do_hang(self, times):
        if self._is_due("hang", times):
            self._claude.wait()

    def _do_freeze(self, times):
        if self._is_due("freeze", times):
            signal.pause()

    def _do_error(self, argument):
        kind, _, times = argument.partition(" ")
        if not self._is_due(f"error-{kind}", times):
            return
        status, retried_as, error, text = API_ERRORS[kind]
        if retried_as:
            retry = {"attempt": 1, "max_retries": 1, "retry_delay_ms": 50, "error": retried_as}
            self._claude.say("system", subtype="api_retry", error_status=status, **retry)
            self._claude.wait(seconds=0.05)
        details = {None: "connection_failed", 403: "request_forbidden"}
        self._fail(status, error, text, api_error=details.get(status))

    def _do_limit(self, argument):
        seconds, _, times = argument.partition(" ")
        if self._is_due("limit", times):
            limit = {"status": "rejected", "rateLimitType": "five_hour", "isUsingOverage": False}
            resets_at = int(time.time() + float(seconds))
            self._claude.say("rate_limit_event", rate_limit_info=limit | {"resetsAt": resets_at})
            text = "You've hit your 5-hour limit"
            self._fail(429, "rate_limit", text, api_error="usage_limit_reached")

    def _do_cost(self, dollars):
        self._reply_cost = float(dollars)

    def _do_stray(self, _):
        origin = {"kind": "task-notification"}
        self._claude.say_result(result="Stray", terminal_reason="completed", origin=origin)

    def _do_ignore_term(self, _):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
