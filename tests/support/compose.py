"""The commands of the Dockerfile and compose.yaml as plain processes, since no container engine may be there.

Each runs as its own user, with only its own variables and secrets. Paths move into a scratch folder, and ports to
loopback. It needs root, and Debian's Python, PostgreSQL and Redis.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.support.installation import ROOT, kill
from tests.support.services import eventually, free_port

COMPOSE = yaml.safe_load((ROOT / "compose.yaml").read_text())
SERVICES = COMPOSE["services"]
GATE = [name for name, service in SERVICES.items() if "build" in service]
SYSTEM_PATH = f"{max(Path('/usr/lib/postgresql').glob('*/bin'), default='')}:/usr/bin:/bin"


def instructions():
    text = re.sub(r"^#.*", "", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE).replace("\\\n", " ")
    return [line.split(maxsplit=1) for line in text.splitlines() if line]


class Stack:
    def __enter__(self):
        self.exits, self.running, self.image = ExitStack(), {}, {"ENV": {}}
        self.root = Path(self.exits.enter_context(tempfile.TemporaryDirectory(prefix="counterfoil-compose-")))
        self.root.chmod(0o755)
        self.ports = {theirs: str(free_port()) for theirs in ("8000", "5432", "6379")}
        self.url, self.home = f"http://127.0.0.1:{self.ports['8000']}", self.root / "var/lib/counterfoil"
        return self

    def __exit__(self, *_):
        self.exits.close()

    def here(self, text, service=""):
        text = re.sub(r"(?<![\w/])(/src|/opt/\w+|/var/lib/counterfoil)", rf"{self.root}\1", text)
        text = re.sub(r"\b(8000|5432|6379)\b", lambda port: self.ports[port[0]], text)
        text = re.sub(r"(?<=@)(postgres|redis)(?=:)|0\.0\.0\.0", "127.0.0.1", text)
        return text.replace("/run/secrets", f"{self.root}/secrets-of-{service}")

    def build(self):
        (programs := self.root / "programs").mkdir()
        (programs / "python").symlink_to("/usr/bin/python3")
        # What it takes to reach this machine's package index.
        index = r"(PIP|UV|SSL)_.*|(HTTPS?|NO)_PROXY|HOME"
        env = {name: value for name, value in os.environ.items() if re.fullmatch(index, name.upper())}
        env["PATH"] = f"{programs}:{SYSTEM_PATH}"
        for keyword, rest in instructions():
            match keyword, shlex.split(rest := self.here(rest)):
                case "ARG" | "ENV", pairs:
                    (env if keyword == "ARG" else self.image["ENV"]).update(pair.split("=", 1) for pair in pairs)
                case "WORKDIR", [folder]:
                    self.image[keyword] = Path(folder)
                    Path(folder).mkdir(parents=True, exist_ok=True)
                case "COPY", [".", "."]:
                    _copy_context(self.image["WORKDIR"])
                case "COPY", ["--from=build", source, target] if source == target:
                    pass
                case "COPY", [*names, "./"]:
                    for name in names:
                        shutil.copy(ROOT / name, self.image["WORKDIR"])
                case "RUN", _:
                    _check(["sh", "-c", rest], env=env, cwd=self.image["WORKDIR"], umask=0o022)
                case "FROM" | "USER" | "EXPOSE" | "ENTRYPOINT" | "CMD", _:
                    self.image[keyword] = rest
                case _:
                    raise NotImplementedError(f"{keyword} {rest}")
        for gone in ("src", "opt/build"):  # the last stage has neither
            shutil.rmtree(self.root / gone)

    def follow(self, script):
        """Run the manual's commands, in which `docker compose exec` and `run` enter a service."""
        script = re.sub(r"docker compose exec (?:-T )?(\w+)", r"./in-\1", self.here(script))
        (entrypoint,) = json.loads(self.image["ENTRYPOINT"])
        script = re.sub(r"docker compose run --rm (?:--no-deps )?(\w+)", rf"./in-\1 {entrypoint}", script)
        assert "docker" not in script, script
        return _check(["sh", "-ec", script], cwd=self.root, env={"PATH": SYSTEM_PATH})

    def create(self):
        """Mount what step 1 made, and write a script `in-SERVICE` that runs its arguments as each service would."""
        (keys := self.root / SERVICES["migrate"]["volumes"][1]["source"]).rename(self.home / "keys")
        keys.symlink_to(self.home / "keys")
        for name, service in SERVICES.items():
            self._mount_secrets(name)
            variables = {"PATH": SYSTEM_PATH, "PGHOST": f"{self.root}/postgres", "PGPORT": self.ports["5432"]}
            user, _, group = service.get("user", self.image["USER"]).partition(":")
            folder = self.image["WORKDIR"] if name in GATE else self.root / name
            if name in GATE:
                from_file = (self.root / service["env_file"]).read_text().splitlines()
                variables = self.image["ENV"] | dict(line.split("=", 1) for line in from_file)
            else:
                folder.mkdir()
                shutil.chown(folder, user)
            variables |= {key: self.here(value, name) for key, value in service.get("environment", {}).items()}
            enter = ["setpriv", "--reuid", user, "--regid", group or user, "--clear-groups", "--no-new-privs"]
            line = shlex.join([*enter, "env", "-i", "-C", str(folder), *map("=".join, variables.items())]) + ' "$@"'
            if name in GATE and not service["volumes"][1].get("read_only"):
                line = f"chmod -R u+w {keys}/; trap 'chmod -R u-w {keys}/' EXIT; {line}"
            else:
                line = f"exec {line}"
            (self.root / f"in-{name}").write_text(f"#!/bin/sh\n{line}\n")
            (self.root / f"in-{name}").chmod(0o700)

    def start_stores(self):
        """Does for PostgreSQL what its image's entry point is documented to do."""
        postgres, data = SERVICES["postgres"], self.root / "postgres/data"
        password = self.here(postgres["environment"]["POSTGRES_PASSWORD_FILE"], "postgres")
        options = ("--auth-local=trust", "--auth-host=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
        _check([self.root / "in-postgres", "initdb", "-D", data, f"--pwfile={password}", *options])
        self.start("postgres", "-D", data, "-h", "127.0.0.1", "-k", data.parent)
        self.start("redis", "--bind", "127.0.0.1")
        self.exits.callback(self.stop, "postgres", signal=3)  # frees its shared memory, as killing it would not
        eventually(lambda: self.is_healthy("postgres") and self.is_healthy("redis"))
        for config in postgres["configs"]:
            script = self.here(COMPOSE["configs"][config["source"]]["content"], "postgres")
            _check([self.root / "in-postgres", "psql", "-v", "ON_ERROR_STOP=1"], input=script)

    def start_gate(self):
        assert self.start("migrate").wait(300) == 0, self.log("migrate")
        for name in GATE:
            if name != "migrate":
                self.start(name)
        for name in GATE:
            if "worker" in SERVICES[name]["command"]:
                eventually(lambda name=name: "[queues]" in self.log(name), seconds=300, what=name)
        eventually(lambda: self.is_healthy("web"), seconds=120, what="the health check")

    def start(self, name, *more):
        entrypoint = json.loads(self.image["ENTRYPOINT"]) if name in GATE else []
        command = [self.root / f"in-{name}", *entrypoint, *(self.here(it, name) for it in SERVICES[name]["command"])]
        with (self.root / f"{name}.log").open("w") as log:
            self.running[name] = subprocess.Popen([*command, *more], stdout=log, stderr=log, start_new_session=True)
        self.exits.callback(kill, self.running[name])
        return self.running[name]

    def stop(self, *names, signal=15):
        """Signals each main process alone, as Docker does, and gives their exit statuses."""
        for name in names:
            self.running[name].send_signal(signal)
        return [self.running[name].wait(120) for name in names]

    def is_healthy(self, name):
        kind, *words = (self.here(word) for word in SERVICES[name]["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        return subprocess.run([self.root / f"in-{name}", *command], capture_output=True).returncode == 0

    def log(self, name):
        return (self.root / f"{name}.log").read_text()

    def _mount_secrets(self, name):
        (folder := Path(self.here("/run/secrets", name))).mkdir(mode=0o755)
        for secret in SERVICES[name]["secrets"]:
            source, target = (secret, secret) if isinstance(secret, str) else (secret["source"], secret["target"])
            # A link has its file's owner and mode, and is reached without the host's folder, as a mount is.
            (folder / target).hardlink_to(self.root / COMPOSE["secrets"][source]["file"])


def _copy_context(target):
    everything, *rules = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#")
    assert everything == "*"
    left_out = shutil.ignore_patterns(*(rule.removeprefix("**/") for rule in rules if rule[0] != "!"))
    for source in (ROOT / rule[1:] for rule in rules if rule[0] == "!"):
        if source.is_dir():
            shutil.copytree(source, target / source.name, ignore=left_out)
        else:
            shutil.copy(source, target)


def _check(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
