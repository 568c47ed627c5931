"""Making and checking SSH signatures. No other module starts `ssh-keygen`."""

import os
import re
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from agentcfg.errors import AgentcfgError, UsageError
from agentcfg.text import quote

NAMESPACE = "agentcfg-approval"
"""Keeps a signature that the same key made for something else, such as a commit, from counting."""
LINE_HINT = (
    f"mend or remove the line; `namespaces` must include {NAMESPACE}, and its dates must include today"
)
_NAMES = re.compile(r'^(?:"[^"]*"|\S+)')
_AUTHORITY = re.compile(r"(?<=[\s,])cert-authority,|[\s,]cert-authority$", re.IGNORECASE)


def sign(key: Path, content: bytes) -> str:
    """The signature. `ssh-keygen` asks for a passphrase itself, and takes a public key's from the agent."""
    if not os.access(key, os.R_OK):  # not quoted: it may be the key itself, given in place of its path
        raise UsageError("--key names no file that can be read", hint="give the path of your SSH key")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        (signed := Path(folder, "statement")).write_bytes(content)
        terminal = None
        with suppress(OSError):  # unless stdin is the terminal, DISPLAY makes it look for an askpass program
            terminal = stack.enter_context(Path("/dev/tty").open("rb"))
        done = _ssh_keygen("-Y", "sign", "-n", NAMESPACE, "-f", key, signed, input=None, stdin=terminal)
        if not done.returncode:
            return signed.with_suffix(".sig").read_text("ascii")
    raise AgentcfgError(
        f"`ssh-keygen` can't sign with {quote(str(key), 200)}: {_reason(done)}",
        hint="give --key your private key, or its public key if ssh-agent holds it",
        rule="signing-failed",
    )


def signer_names(signers: Iterable[str], signature: str, content: bytes) -> list[str]:
    """Every name under which a listed key signed this content. A pattern is no name."""
    names: list[str] = []
    with TemporaryDirectory() as folder:
        listed, signed = Path(folder, "signers"), Path(folder, "signature")
        signed.write_bytes(signature.encode(errors="replace"))
        files = ("-f", listed, "-s", signed)
        verify = ("-Y", "verify", "-n", NAMESPACE, *files, "-I")
        for line in signers:  # one by one, as `find-principals` stops at a key's first line
            listed.write_bytes(f"{line}\n".encode(errors="replace"))
            found = _ssh_keygen("-Y", "find-principals", *files).stdout.decode(errors="replace")
            names += [
                name
                for name in found.splitlines()
                if not (set(name) & set("*?!") or _ssh_keygen(*verify, name, input=content).returncode)
            ]
    return names


def line_fault(names: str, key: str) -> str | None:
    """Why no signature can count under a line of a signers file. `names` has the line's options too.

    The private key is not at hand, so the line is tried with one that is made for that.
    """
    public, signature = _trial_signature()
    if _ssh_keygen("-l", "-f", "-", input=f"{key}\n".encode()).returncode:
        return "its key is cut short, too weak, or not of the type that it names"
    if _AUTHORITY.search(names):  # its certificates give the names, which may fit a pattern
        names = _NAMES.sub(lambda found: re.sub("[*?]", "x", found[0]), _AUTHORITY.sub("", names))
    if signer_names([f"{names} {public}"], signature, b""):
        return None
    return "its name is a pattern, or its options are misspelt or rule out an approval today"


@cache
def _trial_signature() -> tuple[str, str]:
    """A new public key, and its signature of nothing. The private key is not kept."""
    with TemporaryDirectory() as folder:
        key = Path(folder, "key")
        if (made := _ssh_keygen("-q", "-t", "ecdsa", "-N", "", "-C", "", "-f", key)).returncode:
            message = f"signed approvals need `ssh-keygen`, which fails here: {_reason(made)}"
            raise AgentcfgError(message, hint="run it by hand to see what it lacks", rule="missing-program")
        return key.with_suffix(".pub").read_text("ascii").strip(), sign(key, b"")


def _reason(done: subprocess.CompletedProcess[bytes]) -> str:
    return done.stderr.decode(errors="replace").strip().rpartition("\n")[2]


def _ssh_keygen(
    *arguments: str | Path, input: bytes | None = b"", stdin: IO[bytes] | None = None
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["ssh-keygen", *arguments], input=input, stdin=stdin, capture_output=True)
    except OSError as error:
        raise AgentcfgError(
            f"signed approvals need `ssh-keygen`, which can't be run: {error.strerror}",
            hint="install OpenSSH's client, such as Debian's `openssh-client`, and put it on the PATH",
            rule="missing-program",
        ) from None
