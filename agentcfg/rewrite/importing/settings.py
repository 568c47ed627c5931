"""The settings by which the new project reaches the same store, with no credential among them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from agentcfg.data.scalars import format_duration
from agentcfg.data.system_text import from_system, to_system
from agentcfg.ledger.target import DEFAULT_LEDGER
from agentcfg.model.environment import Environment
from agentcfg.model.project import AUTH_VARIABLE, Approval, GatewaySettings, is_gateway
from agentcfg.model.versions import GatewayVersion, parse_version
from agentcfg.rewrite.importing.names import Names, variable_name
from agentcfg.secrets.by_value import hide_url_credentials
from agentcfg.secrets.marks import REFERENCE, VARIABLE
from agentcfg.store.connect import default_store

# `${TOKEN}`, `Bearer ${TOKEN}` or `admin:${PASSWORD}`.
_ONLY_BY_REFERENCE = re.compile(rf"(?:[\w.@-]+[ :]|{VARIABLE}:)?{VARIABLE}")
_USER_INFO = re.compile(r"(?<=://)[^/]*@")
_PLAIN_USER = re.compile(r"(?<=://)[\w.-]+@")


def _can_be_declared(version: GatewayVersion) -> bool:
    """False for v0.4, for a preview, and for a build that does not say which v0.7 it is."""
    try:
        return parse_version(str(version)) == version
    except ValueError:
        return False


SIGNERS_FILE = "allowed_signers"


class ImportedSettings:
    """Carries an environment's connection settings over to a project in another folder."""

    def __init__(self, environment: Environment, folder: Path, names: Names) -> None:
        self._environment, self._folder, self._names = environment, folder, names
        self.variables: dict[str, str] = {}
        """The process variables that the settings read, each with the setting that it fills."""

    def settings(
        self, version: GatewayVersion | None, approval: Approval | None, protect: Sequence[str]
    ) -> dict[str, Any]:
        """The new environment's settings. They repeat the store's gates, so as not to loosen them."""
        given = self._environment.settings
        store = given.store or default_store(self._environment)
        settings: dict[str, Any] = {}
        if is_gateway(self._environment.expand(store)):
            settings["store"] = self._gateway_url(store)
            has_one = given.ledger or (self._environment.root / DEFAULT_LEDGER).exists()
            ledger = self._database("ledger", given.ledger or DEFAULT_LEDGER) if has_one else DEFAULT_LEDGER
            settings["ledger"] = ledger
            if gateway := given.gateway and self._gateway(given.gateway):
                settings["gateway"] = gateway
            if not (given.gateway and given.gateway.basic_auth) and self._environment.secret(AUTH_VARIABLE):
                self.variables[self._names.take(AUTH_VARIABLE)] = "gateway.basic_auth"
        else:
            settings["store"] = self._database("store", store)
        if version and _can_be_declared(version):
            settings["gateway"] = {"version": str(version).removeprefix("v"), **settings.get("gateway", {})}
        if protect:
            settings["protect"] = list(protect)
        if approval and approval.require != "never":
            settings["approval"] = self._approval(approval)
        return settings

    def _gateway_url(self, written: str) -> str:
        url = self._without_vars(written)
        if hide_url_credentials(url) == url:
            return self._kept("store", url)
        self.variables[AUTH_VARIABLE] = "gateway.basic_auth"
        return self._kept("store", _USER_INFO.sub("", url))

    def _database(self, setting: str, written: str) -> str:
        location = self._environment.expand(written).strip()
        return self._url(setting, written) if "://" in location else self._path(location)

    def _url(self, setting: str, written: str) -> str:
        url = self._without_vars(written)
        # A database user without a password is a name, not a credential.
        bare = _PLAIN_USER.sub("", url) if url.lower().startswith("postgres") else url
        if hide_url_credentials(bare) == bare:
            return self._kept(setting, url)
        return self._replaced(setting, f"{setting.removesuffix('url')}_url")

    def _path(self, location: str) -> str:
        if not (Path(location).is_absolute() or location.startswith("~")):
            path = os.path.realpath(self._environment.root / to_system(location))
            location = from_system(Path(os.path.relpath(path, os.path.realpath(self._folder))).as_posix())
        return location.replace("${", "$${")

    def _gateway(self, given: GatewaySettings) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for name in type(given).model_fields:
            value, setting = getattr(given, name), f"gateway.{name}"
            if name not in given.model_fields_set or not value or name == "version":
                continue
            if name == "headers":
                settings[name] = {key: self._secret(f"{setting}.{key}", text) for key, text in value.items()}
            elif name == "timeout":
                settings[name] = format_duration(value)
            elif name == "turns_url":
                settings[name] = self._url(setting, value)
            elif name in ("ca_file", "client_cert", "client_key"):
                path = self._without_vars(value)
                settings[name] = (
                    self._kept(setting, path) if any(REFERENCE.findall(path)) else self._path(path)
                )
            else:
                settings[name] = self._secret(setting, value)
        return settings

    def _approval(self, approval: Approval) -> dict[str, Any]:
        settings: dict[str, Any] = {"require": approval.require, "timeout": format_duration(approval.timeout)}
        if executor := approval.telegram_executor:
            settings["telegram_executor"] = {
                name: self._url(f"approval.telegram_executor.{name}", value) for name, value in executor
            }
        if approval.risks is not None:
            settings["risks"] = list(approval.risks)
        if approval.signers:
            settings["signers"] = SIGNERS_FILE
        if approval.emergency:
            settings["emergency"] = True
        return settings

    def _secret(self, setting: str, written: str) -> str:
        text = self._without_vars(written)
        return (
            self._kept(setting, text)
            if _ONLY_BY_REFERENCE.fullmatch(text)
            else self._replaced(setting, setting)
        )

    def _without_vars(self, written: str) -> str:
        """The text with the old project's vars filled in, since the new project has none."""
        known = self._environment.settings.vars
        return REFERENCE.sub(
            lambda use: self._environment.expand(use[0]) if use[1] in known else use[0], written
        )

    def _kept(self, setting: str, text: str) -> str:
        """The text as it is. The variables that it reads are noted."""
        for name in filter(None, REFERENCE.findall(text)):
            self._names.take(name)
            self.variables[name] = setting
        return text

    def _replaced(self, setting: str, stem: str) -> str:
        """A reference to a new variable, in place of a value that may be a credential."""
        name = self._names.take(variable_name(stem))
        self.variables[name] = setting
        return f"${{{name}}}"
