"""The files that one thread has touched."""

import posixpath

from ctxlab.actions.paths import identity, is_absolute, is_scratch, is_spilled_output, relative, resolve
from ctxlab.context.lines import File


class Workspace:
    def __init__(self) -> None:
        self.root = ""
        self.files: dict[str, File] = {}

    def enter(self, cwd: str) -> None:
        if cwd and not self.root:
            self.root = resolve(cwd)
            for file in self.files.values():
                file.path = resolve(file.path, self.root)
            self.files = {identity(file.path): file for file in self.files.values()}

    def known(self, path: str) -> File | None:
        return self.files.get(identity(resolve(path, self.root)))

    def file(self, path: str) -> File:
        if not self.root:
            self._infer_root(path)
        path = resolve(path, self.root)
        return self.files.get(identity(path)) or self.files.setdefault(identity(path), File(path))

    def _infer_root(self, path: str) -> None:
        """Where the log states no working directory, one file spelt both ways gives it away."""
        for other in [file.path for file in self.files.values()] if identity(path) not in self.files else ():
            long, short = (path, other) if is_absolute(path) else (other, path)
            if is_absolute(long) and not is_absolute(short) and long.endswith(f"/{short}"):
                self.enter(long.removesuffix(f"/{short}") or "/")
                return

    def length(self, path: str) -> int | None:
        file = self.known(path)
        return file.length if file else None

    def opening(self, path: str, start: int) -> list[str]:
        file = self.known(path)
        return file.opening(start) if file else []

    def finish(self) -> None:
        """Name the files. With no working directory at all, the folder that holds them all stands in."""
        paths = [f.path for f in self.files.values() if is_absolute(f.path) and not is_spilled_output(f.path)]
        folders = [posixpath.dirname(path).split("/") for path in [p for p in paths if not is_scratch(p)] or paths]
        if not self.root and folders:
            shared = next((n for n, names in enumerate(zip(*folders, strict=False)) if len(set(names)) > 1), None)
            self.root = "/".join(min(folders, key=len)[:shared])
        for file in self.files.values():
            file.name = relative(file.path, self.root)
            file.scratch = is_scratch(file.name)

    def named(self, path: str) -> File:
        """After `finish`: a file that only git may have mentioned."""
        path = resolve(path, self.root)
        file = self.files.setdefault(identity(path), File(path))
        file.name, file.scratch = file.name or relative(path, self.root), False
        return file
