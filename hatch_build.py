"""The build hook of editable installs: it links app/, core/ and resources/ into src/likewise.

Type checkers and editors don't run import hooks, so they need a real folder named `likewise` on the path.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class LinkPackages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            return
        for name in ("app", "core", "resources"):
            link = Path(self.root, "src", "likewise", name)
            if link.exists():
                continue
            if sys.platform == "win32":  # A junction needs no privilege there, unlike a symbolic link.
                subprocess.run(["cmd", "/c", "mklink", "/J", link, Path(self.root, name)], check=True)
            else:
                link.symlink_to(Path("..", "..", name))
