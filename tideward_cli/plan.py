"""`tideward plan`: what a change to a repository would do to every Application."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tideward.errors import TidewardError
from tideward.garbage import keep_what_is_loaded
from tideward.wording import listed
from tideward_cli.api import connect, route
from tideward_cli.api.options import given_options
from tideward_cli.files import read_objects
from tideward_cli.output import Styled, one_line, say

if TYPE_CHECKING:
    from tideward.plans.document import Block
    from tideward.plans.model import Plan

_OFFLINE = "Without a cluster"
_COLOURS = {"+": "green", "-": "red", "!": "red", "#": "cyan"}


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


class _PlanError(TidewardError):
    exit_code = 2


def plan(
    repo: Annotated[Path, typer.Option(help="The checkout.")] = Path(),
    base: Annotated[str, typer.Option(help="What is deployed now. By default, the default branch.")] = "",
    head: Annotated[
        str, typer.Option(help="The change. By default the working tree or, with --live, its last commit.")
    ] = "",
    repo_url: Annotated[
        list[str] | None, typer.Option(help="A URL by which Applications know the checkout. May be repeated.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Have the server plan the merge against the clusters. Push first.")
    ] = False,
    output: Annotated[PlanFormat, typer.Option("--output", "-o", help="The format.")] = PlanFormat.TEXT,
    everything: Annotated[
        bool, typer.Option("--all", help="In text, also print manifests and noise.")
    ] = False,
    max_bytes: Annotated[
        int | None, typer.Option(min=1000, help="Summarise Markdown that is longer.")
    ] = None,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if anything changes.")] = False,
    new_errors_only: Annotated[
        bool, typer.Option("--new-errors-only", help="Do not fail for what the base cannot plan either.")
    ] = False,
    merge: Annotated[
        bool, typer.Option("--merge", help="Plan the head merged into the base.", rich_help_panel=_OFFLINE)
    ] = False,
    branch: Annotated[
        str,
        typer.Option(help="The branch that changes, if the base does not tell.", rich_help_panel=_OFFLINE),
    ] = "",
    path: Annotated[
        list[str] | None,
        typer.Option(help="Look for Applications only here. May be repeated.", rich_help_panel=_OFFLINE),
    ] = None,
    file: Annotated[
        list[Path] | None,
        typer.Option(
            "--file",
            "--settings",
            "-f",
            help="Applications, projects, settings or Secrets from outside the repository. May be repeated.",
            rich_help_panel=_OFFLINE,
        ),
    ] = None,
    kube_version: Annotated[
        str, typer.Option(help="The Kubernetes version that Helm is told of.", rich_help_panel=_OFFLINE)
    ] = "",
    api_versions: Annotated[
        list[str] | None,
        typer.Option(help="An API that Helm is told of. May be repeated.", rich_help_panel=_OFFLINE),
    ] = None,
    plugins_dir: Annotated[
        Path | None,
        typer.Option(help="Run the plugins in this folder on the change.", rich_help_panel=_OFFLINE),
    ] = None,
    namespace: Annotated[
        str,
        typer.Option(
            "--namespace",
            "-n",
            help="The control plane's, if the files do not tell.",
            rich_help_panel=_OFFLINE,
        ),
    ] = "",
) -> None:
    """Show what a change to a repository would do to every Application.

    Exits with 2 if anything could not be planned.
    """
    try:
        connection = given_options()
        if live or connection.server or connection.core or connection.forwards or connection.argocd_context:
            if path or file or kube_version or api_versions or plugins_dir or namespace:
                raise TidewardError("the server knows its Applications: leave out the flags for files")
            made = _from_server(repo, branch or base, head, repo_url or [])
        else:
            import uvloop

            from tideward.plans.offline import Options, plan_checkout

            given = [obj for name in file or [] for obj in read_objects(name)]
            told = {"kube_version": kube_version, "api_versions": api_versions or []}
            options = Options(
                repo,
                base,
                head,
                merge,
                branch,
                repo_url or [],
                path or [],
                given,
                namespace,
                told,
                plugins_dir,
            )
            keep_what_is_loaded()
            made = uvloop.run(plan_checkout(options, cache_folder()))
    except (TidewardError, OSError) as error:
        raise _PlanError(str(error)) from None
    _print(made, output, everything, max_bytes)
    if failed := [app.name for app in made.errors if app.blocks or not new_errors_only]:
        raise _PlanError(f"could not be planned: {listed(failed)}")
    if exit_code and len(made.applications) > len(made.errors):
        raise typer.Exit(1)


def cache_folder() -> Path:
    from tideward.programs import cache_dir

    return cache_dir() / "plans"


def _from_server(repo: Path, base: str, head: str, urls: list[str]) -> "Plan":
    from tideward.plans.model import Plan

    if not (urls and head):
        from tideward.plans.checkout import Checkout

        checkout = Checkout(repo)
        urls = urls or checkout.remote_urls or checkout.own_urls
        base, head = base and (checkout.branch(base) or base), checkout.commit(head or "HEAD")
    request = {"repoURL": urls[0], "head": head, "branch": base}
    return Plan.model_validate(connect().post(route("tideward", "plans"), request))


def _print(made: "Plan", output: PlanFormat, everything: bool, max_bytes: int | None) -> None:
    from tideward.plans import html, markdown
    from tideward.plans.document import Detail
    from tideward.plans.outline import outline

    if output is PlanFormat.TEXT:
        for block in outline(made, Detail.ALL if everything else Detail.DIFFS):
            _say(block)
        return
    writers = {
        PlanFormat.JSON: lambda: made.model_dump_json(indent=2) + "\n",
        PlanFormat.MARKDOWN: lambda: markdown.as_markdown(made, limit=max_bytes),
        PlanFormat.HTML: lambda: html.as_html(made),
    }
    sys.stdout.buffer.write(writers[output]().encode())
    sys.stdout.flush()


def _say(block: "Block") -> None:
    from tideward.plans import document

    def styled(line: document.Line) -> list[Styled]:
        return [one_line(Styled(part, "bold" if isinstance(part, document.Strong) else "")) for part in line]

    match block:
        case document.Heading(level, line):
            say("\n" * (level > 1), one_line(Styled("".join(line), "bold")))
        case document.Paragraph(line):
            say("  ", *styled(line))
        case document.Items(lines):
            for line in lines:
                say("  ", *styled(line))
        case document.Diff(rows):
            for mark, text in rows:
                say("    ", Styled(text if mark == "#" else f"{mark} {text}", _COLOURS.get(mark, "")))
        case document.Fold(title, blocks):
            say("  ", Styled(f"{title}:", "dim"))
            for each in blocks:
                _say(each)
