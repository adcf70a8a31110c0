"""Linked templates: files by relative path or by `--link`, and template specs with `--live`. No URL is fetched."""

import os
import posixpath
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urljoin

from guards.inputs.files import read_json
from guards.inputs.urls import LinkFolders, without_query
from guards.model import ids
from guards.model.errors import GuardError
from guards.model.ports import Azure
from guards.model.snapshot import dig
from guards.model.template import Source

_SPEC_VERSION_TYPE = "microsoft.resources/templatespecs/versions"
_TEMPLATE_SUFFIXES = (".json", ".jsonc", ".template")


class LinkedTemplates:
    """Reads each once. A relative path must stay in the working folder, or the root's folder or repository."""

    def __init__(self, root: Path | None, azure: Azure | None, folders: Mapping[str, Path]) -> None:
        self._folders = LinkFolders(folders)
        self._urls: dict[str, str] = {}
        """By file: the URL that it was linked by."""
        self._root = root
        self._azure = azure
        self._files: dict[Path, Source] = {}
        self._specs: dict[str, Source | None] = {}
        self._in_specs: dict[str, Source] = {}
        """Each template of a spec, under the key of the spec's ID joined with its path."""
        self._spec_folders: dict[str, str] = {}

    def relative(self, parent: Source, path: str) -> Source | None:
        path = path.replace("\\", "/")
        if path.startswith("/") or ":" in path or "\0" in path:
            return None
        if self.is_from_spec(parent):
            return self._in_specs.get(ids.key(posixpath.normpath(f"{self._spec_folders[parent.file]}/{path}")))
        if parent.file in self._urls:
            return self.at_url(urljoin(self._urls[parent.file], path))
        file = Path(os.path.normpath(Path(parent.file).parent / path))
        return self._read(file) if file in self._files or self._may_read(file) else None

    def at_url(self, url: str) -> Source | None:
        file = self._folders.file_at(url)
        if file is None:
            return None
        # A template may split its own URL at the "?" to pass the signature on, so something must stand in for it.
        self._urls[str(file)] = f"{without_query(url)}{'?query' if '?' in url else ''}"
        return self._read(file)

    def is_mapped(self, url: str) -> bool:
        return self._folders.path_for(url) is not None

    def url_of(self, source: Source) -> str | None:
        return self._urls.get(source.file) or self._folders.url_of(Path(source.file))

    def template_spec(self, spec_id: str) -> Source | None:
        if ids.key(spec_id) not in self._specs:
            try:
                self._specs[ids.key(spec_id)] = self.read_spec(spec_id)
            except GuardError:
                self._specs[ids.key(spec_id)] = None
        return self._specs[ids.key(spec_id)]

    def is_from_spec(self, source: Source) -> bool:
        return source.file in self._spec_folders

    def read_spec(self, spec_id: str) -> Source | None:
        if self._azure is None or not spec_id.startswith("/") or ids.type_of(spec_id) != _SPEC_VERSION_TYPE:
            return None
        version = self._azure.resource(spec_id)
        if version is None or version.get("properties", "mainTemplate") is None:
            return None
        self._spec_folders[spec_id] = spec_id
        for linked in version.get("properties", "linkedTemplates") or ():
            name = posixpath.normpath(f"{spec_id}/{dig(linked, 'path')}".replace("\\", "/"))
            self._in_specs[ids.key(name)] = Source(name, dig(linked, "template"))
            self._spec_folders[name] = posixpath.dirname(name)
        return Source(spec_id, version.get("properties", "mainTemplate"))

    def _read(self, file: Path) -> Source:
        if file not in self._files:
            self._files[file] = Source(str(file), read_json(file))
        return self._files[file]

    def _may_read(self, file: Path) -> bool:
        if file.suffix.lower() not in _TEMPLATE_SUFFIXES or not os.path.isfile(file):  # noqa: PTH113 (never raises)
            return False
        folder = self._root.resolve().parent if self._root else Path.cwd()
        repository = next((above for above in folder.parents if (above / ".git").exists()), folder)
        return any(file.resolve().is_relative_to(allowed) for allowed in (repository, Path.cwd().resolve()))
