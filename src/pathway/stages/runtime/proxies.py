"""The upstreams that nginx and Caddy are configured with."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pathway.engine.walk import Site
from pathway.formats import caddyfile, nginx
from pathway.model import paths
from pathway.model.errors import Refused
from pathway.model.location import Location
from pathway.model.tree import Tree
from pathway.project.files import Project
from pathway.stages.runtime import addresses
from pathway.stages.runtime.wires import Wire

_PLACES = (
    "/etc/nginx/nginx.conf",
    "/etc/nginx/conf.d/*.conf",
    "/etc/nginx/http.d/*.conf",
    "/etc/nginx/templates/*.conf.template",
    "/etc/caddy/Caddyfile",
)
_PLACEHOLDER = re.compile(r"(?m)\{[{%]|<%|%%|__[A-Z]|^\s*\$\{?[A-Z]|\$\{?[A-Z]\w*\}?\s*$|\ue000")


class Config(NamedTuple):
    text: str
    start: Location


def configs_in(project: Project, tree: Tree) -> dict[str, Config]:
    files = ((path, tree.find(path)) for pattern in _PLACES for path in tree.glob(pattern))
    return {
        path: Config(project.text(file.origin), Location(file.origin, 1))
        for path, file in files
        if file and file.present and file.origin and not file.folder and not file.edited
    }


def _loaded(configs: Mapping[str, Config]) -> Iterator[tuple[str, Config]]:
    """Those that the server reads. A main file of the project's own may leave the usual folders out."""
    main = configs.get(_PLACES[0])
    included = " ".join(nginx.includes(main.text)) if main else ""
    for path, config in configs.items():
        folder = paths.name(paths.parent(path)).replace("templates", "conf.d")
        is_nginx = path.startswith("/etc/nginx/") and (main is None or config == main or folder in included)
        if is_nginx or paths.name(path) == "Caddyfile":
            yield path, config


def check_syntax(site: Site, configs: Mapping[str, Config]) -> None:
    for path, config in _loaded(configs):
        start = config.start
        if paths.name(path) == "Caddyfile":
            if caddyfile.is_cut_short(config.text):
                site.unverified("unreadable-file", start, start.path, "it ends inside a block", "mend the file")
        elif not path.endswith((".conf", ".conf.template")):
            continue
        elif start.line == 1 and site.project.read(start.path).startswith(BOM_UTF8):
            reason = "nginx takes its byte-order mark for part of a directive"
            site.refused(Refused(start, reason, "save it as UTF-8 with no mark"))
        elif fault := nginx.parse(config.text).fault:
            own = site.unless("it may be filled in before it is read", _PLACEHOLDER.search(config.text))
            own.refused(Refused(start.down(fault[1] - 1), fault[0]))


def wires(configs: Mapping[str, Config]) -> Iterator[Wire]:
    """`configs` are keyed by their paths in the container."""
    of_nginx = [config.text for path, config in configs.items() if paths.name(path) != "Caddyfile"]
    groups = {name.lower() for text in of_nginx for name in nginx.groups(text)}
    # Other files may be included, and may define the groups that these name.
    is_whole = all(re.search(r"mime|_params|conf\.d", name) for text in of_nginx for name in nginx.includes(text))
    for path, config in _loaded(configs):
        is_caddy = paths.name(path) == "Caddyfile"
        for text, line in (caddyfile if is_caddy else nginx).upstreams(config.text):
            found = addresses.of_authority(text)
            # A name in capitals is one that a script replaces.
            if found and found.host not in groups and text.islower() and "__" not in text:
                holder, is_certain = "Caddy's upstream" if is_caddy else "nginx's upstream", is_whole and not is_caddy
                yield Wire(found._replace(scheme="http"), config.start.down(line - 1), holder, True, is_certain)
