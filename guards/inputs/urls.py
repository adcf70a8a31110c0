"""URLs that users give for templates. None is ever fetched, and no query is shown: it can hold a SAS signature."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from guards.model.errors import InputError

# A Path has lost one of the two slashes.
_URL = re.compile(r"@?(https?):[/\\]+(?:[^/\\?#]*@)?([^/\\?#]*)([^?#]*)", re.IGNORECASE)


def without_query(text: str) -> str | None:
    """None if it is not a URL. Credentials go too, and the host is put in lower case."""
    found = _URL.match(text.strip())
    return found and f"{found[1]}://{found[2]}".lower() + found[3].replace("\\", "/")


def refuse_url(text: str) -> None:
    if url := without_query(text):
        raise InputError(f"{url} is a URL, which is never fetched: download the file and give its path")


class LinkFolders:
    """What `--link` gives: for each URL prefix, the folder that holds a copy of what is under it."""

    def __init__(self, folders: Mapping[str, Path]) -> None:
        self._folders: dict[str, Path] = {}
        for prefix, folder in folders.items():
            url = without_query(prefix)
            if url is None:
                raise InputError("--link takes URL_PREFIX=FOLDER, where the prefix starts with https://")
            refuse_url(str(folder))
            if not os.path.isdir(folder):  # noqa: PTH112 (never raises)
                raise InputError(f"--link {url}: what follows the last = is not a folder")
            self._folders[unquote(url).rstrip("/") + "/"] = folder

    def path_for(self, url: str) -> tuple[Path, str] | None:
        """The folder of the longest prefix, and the rest of the URL."""
        scheme, _, rest = unquote(without_query(url) or "").partition("://")
        url = f"{scheme}://{os.path.normpath(rest)}".replace("\\", "/")
        prefix = max(filter(url.startswith, self._folders), key=len, default=None)
        return None if prefix is None else (self._folders[prefix], url.removeprefix(prefix))

    def file_at(self, url: str) -> Path | None:
        """Neither `..` nor a symbolic link leads out of its folder."""
        if (path := self.path_for(url)) is None:
            return None
        folder, file = path[0], Path(*path)
        is_file = os.path.isfile(file)  # noqa: PTH113 (never raises)
        return file if is_file and file.resolve().is_relative_to(folder.resolve()) else None

    def url_of(self, file: Path) -> str | None:
        for prefix, folder in self._folders.items():
            if file.resolve().is_relative_to(folder.resolve()):
                return prefix + file.resolve().relative_to(folder.resolve()).as_posix()
        return None
