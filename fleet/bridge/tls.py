"""The bridge's certificate: the user's, or one that it makes and keeps."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL, crypto
from twisted.internet.ssl import CertificateOptions

from fleet.bridge.address import is_address
from fleet.bridge.state import save
from fleet.core.errors import UsageError

# Apple's systems refuse a certificate that lasts longer than 825 days.
_LIFETIME, _MARGIN = timedelta(days=820), timedelta(days=30)
_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Identity:
    path: str
    certificate: x509.Certificate
    options: CertificateOptions

    @property
    def fingerprint(self) -> str:
        return self.certificate.fingerprint(hashes.SHA256()).hex(":").upper()

    @property
    def names(self) -> list[str]:
        with suppress(x509.ExtensionNotFound):
            names = self.certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
            return [str(name.value).lower() for name in names.value]
        return []


def load_identity(certificate_path: str, key_path: str) -> Identity:
    """The first file may hold a chain, with the server's certificate first."""
    try:
        first, *chain = x509.load_pem_x509_certificates(_read(certificate_path))
    except ValueError:
        raise UsageError(f"{certificate_path} holds no PEM certificate.") from None
    try:
        key = serialization.load_pem_private_key(_read(key_path), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise UsageError(
            f"{key_path} holds no PEM private key without a passphrase. Name one with --key."
        ) from None
    if first.not_valid_after_utc < datetime.now(UTC):
        raise UsageError(f"{certificate_path} expired on {first.not_valid_after_utc:%Y-%m-%d}.")
    if key.public_key() != first.public_key():
        raise UsageError(f"The key in {key_path} does not belong to {certificate_path}.")
    try:
        options = CertificateOptions(
            privateKey=crypto.PKey.from_cryptography_key(key),  # type: ignore[arg-type]
            certificate=crypto.X509.from_cryptography(first),
            extraCertChain=[crypto.X509.from_cryptography(link) for link in chain],
        )
        options.getContext()
    except (SSL.Error, TypeError) as error:
        raise UsageError(f"{certificate_path} cannot be used for TLS: {error}") from None
    return Identity(certificate_path, first, options)


def own_identity(folder: Path, needed: str, names: Collection[str], now: float) -> Identity:
    """The certificate stays the same, since devices have accepted it, while it serves `needed`."""
    certificate_path, key_path = folder / "certificate.pem", folder / "key.pem"
    moment = datetime.fromtimestamp(now, UTC)
    earlier: list[str] = []
    with suppress(UsageError):
        kept = load_identity(str(certificate_path), str(key_path))
        earlier = kept.names
        if needed in earlier and kept.certificate.not_valid_after_utc > moment + _MARGIN:
            return kept
    key = ec.generate_private_key(ec.SECP256R1())
    # With the earlier names, a laptop that moves between two networks settles on one certificate.
    certificate = _sign(key, dict.fromkeys([needed, *names, *earlier]), moment)
    plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    save(key_path, key.private_bytes(_PEM, *plain))
    save(certificate_path, certificate.public_bytes(_PEM))
    return load_identity(str(certificate_path), str(key_path))


def _sign(
    key: ec.EllipticCurvePrivateKey, names: Collection[str], now: datetime
) -> x509.Certificate:
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Fleet bridge")])
    public = key.public_key()
    hosts = [x509.IPAddress(ip_address(n)) if is_address(n) else x509.DNSName(n) for n in names]
    return (
        x509.CertificateBuilder(subject, subject, public, x509.random_serial_number())
        # A day early, for a device whose clock is behind.
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        # Trusting it must not let it vouch for other sites.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(public), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(public), critical=False)
        .sign(key, hashes.SHA256())
    )


def _read(path: str) -> bytes:
    # Reading a pipe or a device could block the daemon for ever.
    if not Path(path).is_file():
        raise UsageError(f"There is no file {path}.")
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
