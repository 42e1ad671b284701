"""Machines for NNI's remote service: network namespaces with a real sshd, which see none of the manager's files."""

import ipaddress
import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
ROOT = Path(__file__).parents[1]


def ip(*arguments):
    return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout


class Machine:
    def __init__(self, folder, address):
        self.home, self.address, self.name = folder, address, f"archscout-{secrets.token_hex(2)}"

    def start(self, manager_address, key, hidden, made):
        inside = "-n", self.name
        ip("link", "add", self.name, "type", "veth", "peer", "name", "cable", "netns", self.name)
        made.callback(ip, "link", "delete", self.name)
        made.callback(self.die)
        ip("address", "add", manager_address, "peer", self.address, "dev", self.name)
        ip(*inside, "address", "add", self.address, "peer", manager_address, "dev", "cable")
        ip("link", "set", self.name, "up")
        for link in "lo", "cable":
            ip(*inside, "link", "set", link, "up")
        self.home.mkdir()
        shared = {name: os.environ[name] for name in ("XLA_FLAGS", "OPENBLAS_NUM_THREADS")}
        environment = {"HOME": self.home, "PIP_NO_INDEX": 1, "PIP_DISABLE_PIP_VERSION_CHECK": 1, **shared}
        options = [
            f"ListenAddress {self.address}",
            f"HostKey {key}",
            f"AuthorizedKeysFile {key}.pub",
            "StrictModes no",
            "PasswordAuthentication no",
            "PidFile none",
            "Subsystem sftp internal-sftp",
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in environment.items()),
        ]
        (config := self.home / "sshd_config").write_text("\n".join(options))
        steps = [["mount", "-t", "tmpfs", "none", str(folder)] for folder in (*hidden, "/run")]
        steps += [["mkdir", "/run/sshd"], ["exec", SSHD, "-D", "-f", str(config), "-E", str(self.home / "sshd.log")]]
        # `ip netns exec` gives it a mount namespace of its own too.
        command = ["ip", "netns", "exec", self.name, "sh", "-c", " && ".join(map(shlex.join, steps))]
        self._sshd = subprocess.Popen(command, env={"PATH": os.environ["PATH"]}, cwd="/")
        while self._sshd.poll() is None:
            with suppress(ConnectionRefusedError), socket.create_connection((self.address, 22)):
                return
            time.sleep(0.05)
        pytest.fail(f"sshd did not start. See {self.home}")

    def pids(self):
        return list(map(int, ip("netns", "pids", self.name).split()))

    def listening(self):
        table = subprocess.check_output(["ip", "netns", "exec", self.name, "ss", "-Hltn"], text=True)
        return {line.split()[3].rpartition(":")[0] for line in table.splitlines()}

    def die(self):
        while pids := self.pids():
            for stop in signal.SIGSTOP, signal.SIGKILL:
                for pid in pids:
                    with suppress(ProcessLookupError):
                        os.kill(pid, stop)


def unused_addresses():
    """Of a private network to which this machine has no route."""
    routes = [route["dst"] for route in json.loads(ip("-json", "-4", "route")) if route["dst"] != "default"]
    for network in ipaddress.ip_network("10.213.0.0/16").subnets(new_prefix=24):
        if not any(network.overlaps(ipaddress.ip_network(route, strict=False)) for route in routes):
            return map(str, network.hosts())
    pytest.skip("needs a free part of 10.213.0.0/16")


@contextmanager
def remote_machines(folder, count, hidden):
    """Yields the manager's address, the machines, and NNI's `trainingService` for them."""
    if os.geteuid() or not (SSHD and shutil.which("ip") and shutil.which("ssh-keygen")):
        pytest.skip("needs root, iproute2 and openssh-server")
    addresses, key = unused_addresses(), folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    manager_address = next(addresses)
    machines = [Machine(folder / f"machine-{number}", next(addresses)) for number in range(count)]
    with ExitStack() as made:
        for machine in machines:
            try:
                ip("netns", "add", machine.name)
            except subprocess.CalledProcessError as error:
                pytest.skip(f"needs the right to make network namespaces: {error.stderr.strip()}")
            made.callback(ip, "netns", "delete", machine.name)
            machine.start(manager_address, key, [*hidden, ROOT / "NAS", ROOT / "general_controller"], made)
        login = {"user": "root", "sshKeyFile": str(key), "pythonPath": str(Path(sys.executable).parent)}
        service = {"platform": "remote", "machineList": [{"host": each.address, **login} for each in machines]}
        yield manager_address, machines, service
