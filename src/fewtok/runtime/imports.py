"""Lazy imports: optional dependencies, the command that installs one, and a package's lazy exports."""

import importlib
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import urlsplit

from fewtok.runtime.errors import MissingExtra


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or give the command that installs its extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"{purpose} needs the package '{module.partition('.')[0]}'. "
            f"Install it with: {install_command(extra)}"
        ) from error


def lazy_exports(package: str, homes: Mapping[str, str], **needs: str) -> Callable[[str], Any]:
    """A package's `__getattr__`: each name comes from its module on first use, after `require(**needs)`."""

    def imported(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if needs:
            require(**needs)
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return imported


def is_a(value: object, module: str, *names: str) -> bool:
    """`isinstance` for classes of an optional module, without importing it."""
    kinds = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(isinstance(kind, type) and isinstance(value, kind) for kind in kinds)


def install_command(extra: str, *, package: str | None = None) -> str:
    """The command that installs an extra into this interpreter, which the `pip` on the PATH may not serve.

    A `package` that the extra may lack is installed beside it.
    """
    import json
    import shlex
    import subprocess
    from importlib import metadata  # slow to import, and needed only for an error

    words = [sys.executable, "-m", "pip", "install"]
    try:
        installed = metadata.distribution("fewtok")
    except metadata.PackageNotFoundError:  # run from a checkout that is on the PYTHONPATH
        words += ["-e", f"{Path(__file__).parents[3]}[{extra}]"]
    else:
        if (installed.read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
            words = ["uv", "pip", "install", "--python", sys.executable]
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        # No index is known to hold fewtok, so its bare name comes last. The installed copy satisfies that.
        words += _from_origin(origin, extra) or [f"fewtok[{extra}]=={installed.version}"]
    words += [package] if package else []
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _from_origin(origin: dict[str, Any], extra: str) -> list[str] | None:
    """What installs the same source again (PEP 610), unless it is gone or its URL may hold a secret."""
    from urllib.request import url2pathname

    url = origin.get("url", "")
    parts = urlsplit(url)
    if not url or parts.query or parts.netloc.rpartition("@")[0] not in ("", "git"):
        return None
    if parts.scheme == "file":
        if not (path := Path(url2pathname(parts.path))).exists():
            return None
        if origin.get("dir_info", {}).get("editable"):
            return ["-e", f"{path}[{extra}]"]
    if repository := origin.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/", 1)  # older pips refuse git+file without a host
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    if folder := origin.get("subdirectory"):
        url += f"#subdirectory={folder}"
    return [f"fewtok[{extra}] @ {url}"]
