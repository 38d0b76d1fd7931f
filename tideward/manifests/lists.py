"""From the documents of a file, or of a tool's output, to Kubernetes objects."""

from collections.abc import Iterator
from typing import Any

from tideward.manifests.yaml import Document, YamlError
from tideward.objects import Obj, dig


def has_kind(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("kind"), str) and bool(value["kind"])


def refuse_run_together(document: Document, *, source: str) -> None:
    if document.second_object:
        problem = "another object starts here and overwrites the one above; is a `---` or a `-` missing?"
        raise YamlError(source, problem, document.second_object)


def objects_in(document: Document, *, source: str) -> Iterator[Obj]:
    """The document's object. Anything with a list of `items` stands for those, whatever its kind."""
    value, line = document.value, document.line or None
    refuse_run_together(document, source=source)
    if not has_kind(value):
        problem = "the object has no kind" if isinstance(value, dict) else "the document is not an object"
        raise YamlError(source, problem, line)
    if isinstance(items := value.get("items"), list):
        for number, item in enumerate(items, 1):
            if isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion"):
                # As the API server lists built-in kinds.
                item = {
                    **item,
                    "kind": value["kind"].removesuffix("List"),
                    "apiVersion": value.get("apiVersion"),
                }
            if item is not None:
                if problem := _problem(item):
                    raise YamlError(source, f"item {number} of the list {problem}", line)
                yield item
    elif "items" not in value or items is not None or "spec" in value or "status" in value:
        if problem := _problem(value):
            raise YamlError(source, f"the object {problem}", line)
        yield value


def _problem(obj: Any) -> str:
    """What would keep the object from being identified and tracked."""
    if not has_kind(obj):
        return "has no kind"
    if not isinstance(obj.get("apiVersion"), str) or not obj["apiVersion"]:
        return "has no apiVersion"
    if not isinstance(dig(obj, "metadata", default={}), dict):
        return "has metadata that is not a mapping"
    for field in ("name", "namespace", "generateName"):
        if not isinstance(dig(obj, "metadata", field, default=""), str):
            return f"has a metadata.{field} that is not a string; quote it"
    for field in ("labels", "annotations"):
        values = dig(obj, "metadata", field, default={})
        if not isinstance(values, dict):
            return f"has metadata.{field} that are not a mapping"
        for key, value in values.items():
            if value is not None and not isinstance(value, str):
                return f"has a value for {key!r} in metadata.{field} that is not a string; quote it"
    return ""
