"""What the controller publishes for the server: each Application's tree and diffs, with Secrets masked."""

import asyncio
from dataclasses import dataclass

import orjson

from tideward.objects import Obj, dig
from tideward.store import Store


@dataclass(frozen=True)
class View:
    tree: Obj
    """`nodes`, `orphanedNodes` and `hosts`."""
    resources: list[Obj]
    """`group`, `kind`, `namespace`, `name`, `hook`, `modified`, and the four states as dicts or None."""


def _name(app: Obj, part: str) -> str:
    # By UID, so that an Application never shows what an earlier one of the same name had.
    return f"view/{dig(app, 'metadata', 'uid')}/{part}"


async def publish_tree(store: Store, app: Obj, tree: Obj) -> bool:
    return await store.put(_name(app, "tree"), orjson.dumps(tree))


async def publish_resources(store: Store, app: Obj, resources: list[Obj]) -> bool:
    return await store.put(_name(app, "resources"), orjson.dumps(resources))


async def stamp(store: Store, app: Obj, edition: str) -> None:
    """Follows each publication, so that a store which has come back from an earlier copy is found out."""
    await store.put(_name(app, "edition"), edition.encode())


async def is_published(store: Store, app: Obj, edition: str) -> bool:
    return (
        await store.get(_name(app, "edition")) == edition.encode()
        and await store.has(_name(app, "tree"))
        and await store.has(_name(app, "resources"))
    )


async def read_tree(store: Store, app: Obj) -> Obj | None:
    data = await store.get(_name(app, "tree"))
    return None if data is None else dict(orjson.loads(data))


async def read_view(store: Store, app: Obj) -> View | None:
    tree, resources = await asyncio.gather(read_tree(store, app), store.get(_name(app, "resources")))
    return None if tree is None or resources is None else View(tree, orjson.loads(resources))


async def withdraw(store: Store, app: Obj) -> None:
    await asyncio.gather(*(store.delete(_name(app, part)) for part in ("tree", "resources", "edition")))
