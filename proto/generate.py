"""Writes the Python modules for every .proto file here. With --check, fails if the committed ones are stale."""

import argparse
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PROTO = Path(__file__).resolve().parent
PACKAGE = "graphmill_client.wire.generated"
TARGET = PROTO.parent / "clients/python" / PACKAGE.replace(".", "/")

INIT = '''"""Written by proto/generate.py. Do not edit."""

from google.protobuf import descriptor_pool

# tritonclient and the kserve SDK put their own `inference.*` messages in the default pool, where ours would clash.
POOL = descriptor_pool.DescriptorPool()
'''


def generate() -> dict[str, str]:
    """The text of each module, by file name."""
    sources = sorted(path.relative_to(PROTO) for path in PROTO.rglob("*.proto"))
    serving = {path.stem for path in sources if re.search(r"^service ", (PROTO / path).read_text(), re.MULTILINE)}
    plugins_on_path = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    modules = {"__init__.py": INIT}
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--{kind}_out={folder}" for kind in ("python", "grpc_python")]
        outputs += [f"--{kind}_out=quiet:{folder}" for kind in ("mypy", "mypy_grpc")]
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *map(str, sources)]
        subprocess.run(command, cwd=PROTO, env=plugins_on_path, check=True)
        for path in Path(folder).rglob("*.py*"):
            if not path.stem.endswith("_grpc") or path.stem.removesuffix("_pb2_grpc") in serving:
                modules[path.name] = relocate(path.read_text(), sources)
    return modules


def relocate(text: str, sources: list[Path]) -> str:
    """Moves a module into our one package, and its messages into our own pool."""
    for source in sources:
        package, module = ".".join(source.parent.parts), f"{source.stem}_pb2"
        text = text.replace(f"from {package} import {module}", f"from {PACKAGE} import {module}")
        text = text.replace(f"'{package}.{module}'", f"'{PACKAGE}.{module}'")
    text = text.replace(
        "from google.protobuf import descriptor_pool as _descriptor_pool", f"from {PACKAGE} import POOL"
    )
    return text.replace("_descriptor_pool.Default()", "POOL")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    modules = generate()
    committed = {path.name: path.read_text() for path in TARGET.glob("*.py*")}
    stale = sorted(name for name in modules | committed if modules.get(name) != committed.get(name))
    if check and stale:
        sys.exit(f"stale in {TARGET}: {', '.join(stale)}. Run proto/generate.py.")
    TARGET.mkdir(exist_ok=True)
    for name in stale:
        if name in modules:
            (TARGET / name).write_text(modules[name])
        else:
            (TARGET / name).unlink()


if __name__ == "__main__":
    main()
