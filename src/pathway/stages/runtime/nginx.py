"""nginx: the ports that its configuration opens."""

from __future__ import annotations

import re

from pathway.engine import programs
from pathway.engine.call import Call, Status
from pathway.engine.products import Listener
from pathway.formats import nginx as nginx_format
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value, unknown
from pathway.stages.runtime import proxies

_NGINX_FOLDERS = (
    "/etc/nginx",
    "/etc/nginx/conf.d",
    "/etc/nginx/templates",
    "/etc/nginx/sites-enabled",
    "/etc/nginx/http.d",
)


def nginx(call: Call) -> Status:
    configs = [(path, call.tree.find(path)) for folder in _NGINX_FOLDERS for path in call.tree.glob(f"{folder}/*")]
    own = [(path, file) for path, file in configs if file and file.present and not file.folder]
    if "-c" in call.words or any(file.origin is None or file.edited for _, file in own):
        return programs.unknown_program(call)
    site = call.site.unless("an earlier command may change the file", call.machine.gap(Affects.PORTS))
    proxies.check_syntax(site, proxies.configs_in(site.project, call.tree))
    texts = [call.site.project.text(file.origin or "") for _, file in own]
    defining = (each for text in texts for each in nginx_format.parse(text).named("set", "map"))
    defined = {word.upper() for each in defining for word in each.arguments[:2]}
    for (path, file), text in zip(own, texts, strict=True):
        if path.endswith(".conf") and "/templates/" not in path and not call.machine.gap(Affects.PORTS):
            _need_no_environment(call, text, file.origin or "", defined)
        if "sub_filter" in text or "window." in text:
            call.site.artifact.start_scripts.append(text)
        for address, line in nginx_format.listens(text):
            host, _, port = address.rpartition(":")
            at = Location(file.origin or "", line)
            call.machine.listeners.append(
                Listener(Value(port) if port.isdecimal() else unknown("port"), Value(host or "0.0.0.0"), at)
            )
    replaced = any(path.endswith(("/nginx/nginx.conf", "/default.conf", "/default.conf.template")) for path, _ in own)
    if not replaced or not call.machine.listeners:
        call.machine.listeners.append(Listener(Value("80"), Value(""), call.location))
    return None


def _need_no_environment(call: Call, text: str, origin: str, defined: set[str]) -> None:
    """nginx reads no variables of the environment, and stops at one that it does not know."""
    configuration = nginx_format.parse(text)
    for directive in configuration.named("proxy_pass", "listen", "server", "resolver"):
        found = re.search(r"\$([A-Z][A-Z0-9_]+)", " ".join(directive.arguments))
        if found and found[0] not in defined:
            name, at = found[1], Location(origin, directive.line)
            defect = f"nothing fills in {name} before nginx reads this file"
            remedy = "copy it to /etc/nginx/templates/, with .template at the end of its name"
            call.site.broken(name, Kind.RESOURCE, Loss("shell-syntax-not-expanded", at, defect, remedy))
