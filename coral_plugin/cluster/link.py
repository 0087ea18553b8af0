"""A checked address on a cluster, and the certificates that go with it."""

import asyncio
import contextlib
import ipaddress
import logging
import re
import socket
import sys
import time
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from coral_plugin.core.errors import CoralError, UserError
from coral_plugin.core.hosts import is_loopback
from coral_plugin.core.text import one_line

if TYPE_CHECKING:
    from distributed import Security

DEFAULT_PORT = 8786
ANSWER_SECONDS = 30.0
"""A scheduler that is silent for this long counts as lost."""

_ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<host>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))"
    r"(?::(?P<port>\d{1,5}))?/?",
    re.ASCII,
)
log = logging.getLogger(__name__)


class Refused(UserError):
    """Something listens at the address, and will not talk to us."""


def check_installed() -> None:
    if not find_spec("distributed") or not find_spec("cryptography"):
        raise UserError("A cluster needs Dask. Install it: pip install 'openevolve-coral[dask]'.")


def quieten_dask() -> None:
    """It prints a traceback for every loss that we recover from. Call this after importing it."""
    for name in ("distributed", "distributed.client", "distributed.gc"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def tell(text: str) -> None:
    """Say something to whoever started this process, and keep it in a run's log."""
    log.info("%s", text)
    with contextlib.suppress(OSError):  # A closed terminal must not end a run.
        print(one_line(text, 1000), file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Link:
    host: str
    port: int
    tls_folder: Path | None

    @classmethod
    def to(cls, address: str, tls_folder: str | Path | None, option: str) -> "Link":
        """`option` is how this user would name the certificates."""
        scheme, host, port = _parse(address, DEFAULT_PORT)
        if tls_folder and scheme == "tcp":
            raise UserError(f"tcp:// does not use certificates. Write tls:// in {address}, or give none.")
        if not tls_folder and (scheme == "tls" or not is_loopback(host)):
            why = "is a TLS address" if scheme == "tls" else "is off loopback, where mutual TLS is required"
            raise UserError(
                f"{address} {why}. Make certificates with `coral cluster certs FOLDER`, and give {option}."
            )
        return cls(host, port, Path(tls_folder).expanduser().absolute() if tls_folder else None)

    def beside(self, address: str | None) -> "Link":
        """Where a worker of this scheduler listens."""
        if address is None and not is_loopback(self.host):
            raise UserError("Give --host, the address at which the scheduler can reach this machine.")
        _, host, port = _parse(address, 0) if address is not None else (None, self.host, 0)
        if not self.tls_folder and not is_loopback(host):
            raise UserError(
                f"--host {host} is off loopback, where mutual TLS is required. Give --tls FOLDER."
            )
        return replace(self, host=host, port=port)

    @property
    def scheme(self) -> str:
        return "tls" if self.tls_folder else "tcp"

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    def security(self) -> "Security":
        from distributed import Security

        from coral_plugin.cluster import certificates

        return certificates.load(self.tls_folder) if self.tls_folder else Security(require_encryption=False)

    async def reach(self, security: "Security", seconds: float) -> None:
        """Wait for a scheduler. Dask alone would try a wrong certificate again and again, and never say why."""
        from distributed.comm import CommClosedError, connect

        try:
            async with asyncio.timeout(seconds + ANSWER_SECONDS):
                comm = await connect(str(self), max(seconds, 1.0), **security.get_connection_args("client"))
                try:
                    await comm.write({"op": "identity"})
                    kind = (await comm.read()).get("type")
                finally:
                    comm.abort()
        except CommClosedError as error:
            raise self._refusal() from error
        except OSError as error:
            raise CoralError(
                f"No scheduler answered at {self} in {seconds:g} s. Check the address, or start one with "
                "`coral cluster scheduler`."
            ) from error
        except Exception as error:  # Another kind of server can break Dask's decoder in any way.
            raise self._refusal() from error
        if kind != "Scheduler":
            raise Refused(f"{self} is not a scheduler. Give the address that the scheduler printed.")

    async def reach_again(self, security: "Security", seconds: float) -> None:
        """A scheduler that is closing hangs up as a stranger would, and so does a tunnel to an absent one."""
        deadline = time.monotonic() + seconds
        while True:
            await asyncio.sleep(0.5)
            try:
                return await self.reach(security, max(1, round(deadline - time.monotonic())))
            except CoralError as error:
                if time.monotonic() >= deadline:
                    cause = f" {error}" if isinstance(error, Refused) else ""
                    raise CoralError(
                        f"The scheduler at {self} was lost, and did not return in {seconds:g} s.{cause}"
                    ) from error

    def _refusal(self) -> Refused:
        if self.tls_folder:
            return Refused(
                f"The TLS handshake with {self} failed: it is not a scheduler with the certificates in "
                f"{self.tls_folder}. Give every machine a copy of the same folder."
            )
        return Refused(f"{self} refused us. If it is a scheduler that uses TLS, give its certificates.")


def _parse(address: str, default_port: int) -> tuple[str | None, str, int]:
    found = _ADDRESS.fullmatch(address.strip().lower())
    host = found["six"] or found["host"] if found else ""
    number = _as_number(host)
    if not found or int(found["port"] or 0) > 65535 or (found["six"] and not number):
        raise UserError(f"'{one_line(address)}' is not an address. Write HOST:PORT, such as 127.0.0.1:8786.")
    if number and ipaddress.ip_address(number).is_unspecified:
        # Dask would then choose an address by pointing a socket at a public one.
        raise UserError(f"{host} stands for every address. Give the one that the other machines use.")
    return found["scheme"], host, int(found["port"] or default_port)


def _as_number(host: str) -> str | None:
    """The IP address that `host` spells in any way, such as `0`. No name is looked up."""
    try:
        return str(socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST)[0][4][0])
    except (OSError, UnicodeError):
        return None
