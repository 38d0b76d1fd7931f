"""What a chart's `lookup` asks of the destination, and when a render made from earlier answers stands. Pure.

A renderer has no rights on destinations. It replies with the questions that a request left open, and whoever
asked reads the cluster and asks again.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel

from tideward.kube.prepare import fold_string_data, is_secret
from tideward.manifests.masking import mask_text
from tideward.objects import Obj, dig, fingerprint, name_of, namespace_of, with_metadata

Answers = Mapping[str, Obj]
"""By question: the object or the list, or nothing at all where none was found."""
_SHORT_BASE64 = 8


class Question(NamedTuple):
    """Without a name it asks for a list; without a kind, only whether the API version is really absent."""

    api_version: str
    kind: str = ""
    namespace: str = ""
    name: str = ""

    @classmethod
    def parse(cls, text: str) -> "Question":
        return cls(*orjson.loads(text))

    @property
    def text(self) -> str:
        return orjson.dumps(list(self)).decode()


class Seen(BaseModel):
    """A render, and fingerprints of what it rests on."""

    digest: str
    answers: dict[str, str]
    written: dict[str, str]
    """For a question about a Secret or a ConfigMap that the render itself declares, that one's data."""

    @classmethod
    def of(cls, digest: str, manifests: bytes, answers: Answers, namespace: str) -> "Seen":
        declared = {
            Question("v1", obj["kind"], namespace_of(obj) or namespace, name_of(obj)).text: _data_key(obj)
            for obj in orjson.loads(manifests)
            if obj["apiVersion"] == "v1" and obj["kind"] in ("Secret", "ConfigMap")
        }
        return cls(
            digest=digest,
            answers={question: fingerprint(answer) for question, answer in answers.items()},
            written={question: key for question, key in declared.items() if question in answers},
        )

    def stands(self, answers: Answers) -> bool:
        """Finding its own data in the cluster is no news to a render.

        Were it made again for that, each sync of a chart with a random value would call for the next.
        Nor is the loss of that data, which a self-heal then puts back as it was.
        """
        return all(
            fingerprint(answer := answers[question]) == known
            or (question in self.written and (not answer or _data_key(answer) == self.written[question]))
            for question, known in self.answers.items()
        )


def objects_of(answers: Answers) -> Iterator[Obj]:
    for question, answer in answers.items():
        if answer:
            yield from [answer] if Question.parse(question).name else answer["items"]


def mask_copies(obj: Obj | None, looked_up: Iterable[Obj]) -> Obj | None:
    """Hides the values of the Secrets among `looked_up` in an object that a chart may have copied them to."""
    secrets = [_distinctive(each) for each in looked_up if is_secret(each)]

    def masked(value: Any) -> Any:
        text = orjson.dumps(value).decode()
        if mask_text(text, *secrets) == text:
            return value
        if isinstance(value, dict):
            return {key: masked(item) for key, item in value.items()}
        return list(map(masked, value)) if isinstance(value, list) else mask_text(str(value), *secrets)

    if obj is None or not secrets:
        return obj
    name = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace")}
    return with_metadata(masked(obj) | {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}, **name)


def _distinctive(secret: Obj) -> Obj:
    """Without values such as `true` or a port, which manifests are full of."""
    data = {
        key: value for key, value in (secret.get("data") or {}).items() if len(value or "") > _SHORT_BASE64
    }
    return {"apiVersion": "v1", "kind": "Secret", "data": data}


def _data_key(obj: Obj) -> str:
    folded = fold_string_data(obj) if is_secret(obj) else obj
    return fingerprint([dig(folded, field) or {} for field in ("data", "binaryData")])
