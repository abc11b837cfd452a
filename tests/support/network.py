"""Several hosts on one machine: network namespaces that can reach one server and nothing else."""

import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager
from unittest import SkipTest

SERVER_ADDRESS = "10.77.0.1"
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def program(name):
    if found := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
        return found
    raise SkipTest(f"{name} is not installed")


def _ip(*words):
    subprocess.run([program("ip"), *words], check=True, capture_output=True)


def _join(descriptor):
    if _libc.setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")


class Host:
    """Without a name it is this machine itself."""

    def __init__(self, name=None):
        self.name = name
        if name:
            _ip("netns", "add", name)
            self.ip("link", "set", "lo", "up")

    def ip(self, *words):
        _ip("-n", self.name, *words)

    @contextmanager
    def entered(self):
        """The sockets and the children that this thread makes meanwhile are the host's."""
        if not self.name:
            yield
            return
        with open("/proc/thread-self/ns/net") as here, open(f"/run/netns/{self.name}") as there:
            _join(there.fileno())
            try:
                yield
            finally:
                _join(here.fileno())


class Network:
    """Nothing is forwarded, so the hosts are to each other as if behind NAT."""

    def __init__(self):
        self._prefix = f"fleet-{os.urandom(4).hex()}"
        self._cables = {}
        try:
            self.server = Host(self._prefix)
        except subprocess.CalledProcessError:
            raise SkipTest("`ip netns add` needs root") from None
        self.server.ip("address", "add", SERVER_ADDRESS, "dev", "lo")

    def add_host(self):
        number = len(self._cables) + 1
        host, cable, net = Host(f"{self._prefix}-{number}"), f"to{number}", f"10.77.{number}"
        self._cables[host] = cable
        self.server.ip("link", "add", cable, "type", "veth", "peer", "eth0", "netns", host.name)
        self.server.ip("address", "add", f"{net}.1/24", "dev", cable)
        host.ip("address", "add", f"{net}.2/24", "dev", "eth0")
        host.ip("link", "set", "eth0", "up")
        self.plug_in(host)
        host.ip("route", "add", "default", "via", f"{net}.1")
        return host

    def unplug(self, host):
        self.server.ip("link", "set", self._cables[host], "down")

    def plug_in(self, host):
        self.server.ip("link", "set", self._cables[host], "up")

    def close(self):
        for host in (*self._cables, self.server):
            _ip("netns", "delete", host.name)
