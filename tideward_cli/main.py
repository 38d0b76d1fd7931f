"""The entry point. Command modules import nothing heavy until their command runs."""

import importlib
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tideward.errors import TidewardError
from tideward.garbage import collect_rarely
from tideward_cli import (
    account,
    admin,
    app,
    appset,
    arguments,
    cluster,
    completion,
    dev,
    doctor,
    health,
    install,
    login,
    plan,
    proj,
    rbac,
    release,
    render,
    repo,
    run,
    trust,
)
from tideward_cli.api import options
from tideward_cli.flags import Command, Given, with_flags
from tideward_cli.help import tidy_help
from tideward_cli.output import Styled, say

# Importing one adds its commands to a group, and the help lists them in this order.
_COMMAND_MODULES = [
    *(
        f"app.{name}"
        for name in (
            "show",
            "diff",
            "sync",
            "history",
            "edit",
            "sources",
            "delete",
            "objects",
            "logs",
            "actions",
        )
    ),
    *(f"proj.{name}" for name in ("projects", "rules", "roles", "windows")),
    *("pause", "appset_remote"),
]
_GROUPS = {
    "app": app.group,
    "appset": appset.group,
    "release": release.group,
    "proj": proj.group,
    "repo": repo.repo,
    "repocreds": repo.repocreds,
    "cluster": cluster.group,
    "account": account.group,
    "cert": trust.cert,
    "gpg": trust.gpg,
    "admin": admin.group,
    "rbac": rbac.group,
    "worker": run.worker,
}
_COMMANDS: list[Command] = [
    *(dev.dev, login.login, login.relogin, login.logout, login.context, login.version, completion.completion),
    *(plan.plan, render.render, health.health, doctor.doctor),
    *(install.install, run.run, run.server, run.bridge, run.setup_temporal),
]

PANELS = {
    "Get started": ["dev", "login", "relogin", "logout", "context", "version", "completion"],
    "Manage, through a server": [
        "app",
        "appset",
        "release",
        "proj",
        "repo",
        "repocreds",
        "cluster",
        "account",
        "cert",
        "gpg",
    ],
    "Check files, without a server": ["plan", "render", "health", "rbac"],
    "Run Tideward": ["install", "run", "server", "worker", "bridge", "doctor", "admin", "setup-temporal"],
}
"""The top-level help. A command that is not listed comes last."""

# Commands that take the connection flags and exit as `argocd` does, by the start of their path.
_REMOTE = {
    *(("login",), ("relogin",), ("logout",), ("context",), ("ctx",), ("version",), ("plan",)),
    *(("app",), ("proj",), ("repo",), ("repocreds",), ("cluster",), ("account",), ("cert",), ("gpg",)),
    ("release",),
    *(("appset", verb) for verb in ("list", "get", "create", "delete")),
}
_CONNECTION = {flag.key for flag in options.FLAGS}


class _Root(TyperGroup):
    _usage_exit_code = 2

    def list_commands(self, ctx: Any) -> list[str]:
        listed = {name: panel for panel, names in PANELS.items() for name in names if name in self.commands}
        for name, panel in listed.items():
            self.commands[name].rich_help_panel = panel  # type: ignore[attr-defined]
        return [*listed, *(name for name in self.commands if name not in listed)]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            with self._reporting():
                args = self._arranged(args)
        else:  # completing: a line that is still being typed may well be wrong
            with suppress(TidewardError):
                args = self._arranged(args)
        rest = super().parse_args(ctx, args)
        options.remember(ctx.params)
        return rest

    def invoke(self, ctx: Any) -> Any:
        with self._reporting(), closing(options.open_while_running):
            return super().invoke(ctx)

    def _arranged(self, words: list[str]) -> list[str]:
        line = arguments.split(self, words, _CONNECTION)
        path = tuple(line.path)
        is_remote = bool(_REMOTE & {path[:1], path[:2]})
        tidy_help(self, line.path, _CONNECTION, is_remote=is_remote)
        if not is_remote:
            if line.connection and path and "--help" not in words:
                raise TidewardError(f"`tideward {' '.join(path)}` does not take {line.connection[0]}")
            return line.rest
        # For `app diff` and `plan`, 1 says that something differs.
        self._usage_exit_code = 2 if path in (("app", "diff"), ("plan",)) else 1
        line = arguments.split(self, words, _CONNECTION, os.environ.get("ARGOCD_OPTS", ""))
        return line.connection + line.rest

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except TidewardError as error:
            say(Styled("error: ", "red"), str(error), err=True)
            raise typer.Exit(error.exit_code) from None
        except typer.TyperException as error:
            if error.exit_code == 2:
                error.exit_code = self._usage_exit_code
            raise


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"tideward {version('tideward')}")
        raise typer.Exit


@with_flags(options.FLAGS)
def _root(
    given: Given,
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Keep Kubernetes clusters equal to what Git declares. Start with `tideward dev`."""


def build_app() -> typer.Typer:
    root = typer.Typer(
        name="tideward",
        cls=_Root,
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    for module in _COMMAND_MODULES:
        importlib.import_module(f"tideward_cli.{module}")
    for name, group in _GROUPS.items():
        root.add_typer(group, name=name)
    for command in _COMMANDS:
        root.command()(command)
    root.command("ctx", hidden=True)(login.context)
    return root


def main() -> None:
    collect_rarely()
    build_app()(prog_name="tideward")
