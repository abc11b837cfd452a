"""pueue, a general queue of commands, as a baseline. Its config, state and socket are its own."""

import json
import shutil
import subprocess
from contextlib import contextmanager

from tests.support.fleet import until

PROGRAMS = ("pueue", "pueued")


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)]


class Pueue:
    def __init__(self, folder, options):
        self._folder = folder
        self._options = options
        self._socket = folder / "socket"
        folder.mkdir()
        places = {"pueue_directory": str(folder), "runtime_directory": str(folder)}
        shared = {**places, "use_unix_socket": True, "unix_socket_path": str(self._socket)}
        # JSON is YAML.
        (folder / "pueue.yml").write_text(json.dumps({"shared": shared}))

    @contextmanager
    def running(self):
        with subprocess.Popen(self._command("pueued"), **self._options) as daemon:
            try:
                until(self._socket.exists, "pueued's socket")
                yield self
            finally:
                daemon.terminate()

    def hold(self, commands):
        """Queue shell commands, and return a function that runs them to their end."""
        # `pueue wait` looks only every two seconds, which would count against it.
        end = self._folder / "end"
        end.unlink(missing_ok=True)
        self._run("pause")
        for command in (*commands[:-1], f"{commands[-1]}; : > '{end}'"):
            self._run("add", "--", command)

        def release():
            self._run("start")
            until(end.exists, "pueue's last task")

        return release

    def _run(self, *arguments):
        command = [*self._command("pueue"), *arguments]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, **self._options)

    def _command(self, program):
        return [shutil.which(program), "--config", self._folder / "pueue.yml"]
