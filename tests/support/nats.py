"""A real nats-server in a temporary folder."""

import datetime
import ipaddress
import json
import shutil
import socket
import subprocess
from contextlib import suppress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.fleet import until
from tests.support.network import Host, program

USER, PASSWORD = "fleet", "a-dummy-password"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def listens(host, address, port):
    with host.entered(), suppress(OSError), socket.create_connection((address, port), 1):
        return True
    return False


class Nats:
    def __init__(
        self, folder, host=None, address="127.0.0.1", *, tls=False, password=False, jetstream=True
    ):
        self._program = program("nats-server")
        self._folder, self._host, self._address = folder, host or Host(), address
        self._port, self._process = free_port(), None
        folder.mkdir(parents=True)
        self.ca = folder / "cert.pem"
        self.url = f"{'tls' if tls else 'nats'}://{USER + '@' if password else ''}"
        self.url += f"{address}:{self._port}"
        config = {"listen": f"{address}:{self._port}"}
        if jetstream:
            config["jetstream"] = {"store_dir": str(folder / "data")}
        if password:
            config["authorization"] = {"user": USER, "password": PASSWORD}
        if tls:
            _write_certificate(folder, address)
            config["tls"] = {"cert_file": str(self.ca), "key_file": str(folder / "key.pem")}
        (folder / "nats.conf").write_text(json.dumps(config, indent=1))
        self.start()

    def start(self):
        with self._host.entered(), open(self._folder / "log", "ab") as log:
            command = [self._program, "--config", self._folder / "nats.conf"]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env={})
        until(lambda: listens(self._host, self._address, self._port), "nats-server")

    def kill(self):
        self._process.kill()
        self._process.wait()

    def restart(self, *, lose_data=False):
        self.kill()
        if lose_data:
            shutil.rmtree(self._folder / "data")
        self.start()


def _write_certificate(folder, address):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, address)])
    day, names = datetime.timedelta(days=1), [x509.IPAddress(ipaddress.ip_address(address))]
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(key.private_bytes(pem, pkcs8, serialization.NoEncryption()))
