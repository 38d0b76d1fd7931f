"""Evaluates Jsonnet files and prints their outputs by path. Run as a script, in a checkout of its inputs."""

import codecs
import json
import sys
from pathlib import Path


def source_text(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def main(task_file: str) -> None:
    import _gojsonnet  # Loading Go's runtime is for this process alone.

    task = json.loads(Path(task_file).read_bytes())

    def read(path: str) -> bytes:
        data = Path(path).read_bytes()
        return source_text(data).encode() if path in task["code"] else data

    def resolve(folder: str, name: str) -> tuple[str, bytes]:
        known = task["imports"].get(folder.strip("/").removesuffix("."), {})
        if name not in known:
            raise RuntimeError(
                f"no file {name!r} beside the importing file, in the source's folder or in libs"
            )
        path, real = known[name]
        return path, read(real)

    outputs = {}
    for path, real in task["scripts"].items():
        code = read(real).decode()
        try:
            outputs[path] = _gojsonnet.evaluate_snippet(
                path, code, import_callback=resolve, **task["arguments"]
            )
        except (RuntimeError, ValueError) as error:
            sys.exit(f"{path}: {error}")
    json.dump(outputs, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1])
