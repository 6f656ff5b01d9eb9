"""Starts a .NET application: checks its runtime, reads its configuration, and finds Kestrel's addresses."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from pathway.engine import programs, system
from pathway.engine.call import Call, Options, Status
from pathway.engine.products import Listener
from pathway.formats import jsonc
from pathway.formats.source import Read
from pathway.languages import builds, interface
from pathway.languages.interface import Runtime
from pathway.model import paths
from pathway.model.edit import Substitute
from pathway.model.errors import Refused
from pathway.model.gap import Affects
from pathway.model.location import Location
from pathway.model.trail import Hop, Loss
from pathway.model.tree import Tree
from pathway.model.value import Value

_OTHER_PROVIDERS = re.compile(
    r"Configuration\s*\.Add|Configuration\[[^\]\n]*\]\s*=[^=]|ConfigureAppConfiguration|Add(Json|Ini|Xml)File|KeyPerFile"
)
_OWN_ADDRESSES = re.compile(r"Urls\b|Kestrel|\.Listen(AnyIP|Localhost)?\(|\.Run(Async)?\((?!\))|UseSetting|UseOrleans")
_URL_VARIABLES = ("URLS", "DOTNET_URLS", "ASPNETCORE_URLS")
_PORT_VARIABLES = ("HTTP_PORTS", "DOTNET_HTTP_PORTS", "ASPNETCORE_HTTP_PORTS")


@dataclass(frozen=True, kw_only=True)
class Application(interface.Binary):
    tree: Tree  # as it was built in
    folders: tuple[str, ...]  # of its projects
    settings: tuple[str, ...]  # the project's appsettings files
    is_web: bool
    framework: Runtime | None  # the shared one that it runs on; None if it carries its own
    rolls_forward: bool

    def run(self, call: Call) -> Status:
        if self.framework is not None and has_only_its_images_versions(call):
            self._need_framework(call, self.framework)
        project = call.site.project
        found = (builds.sources(self.tree, folder, ".cs", skipped=("obj", "bin")) for folder in self.folders)
        sources = dict.fromkeys(origin for origins in found for origin in origins)
        code = "".join(map(project.text, sources))
        beside = (call.tree.find(path) for path in call.tree.glob(call.path("appsettings*.json")))
        own = [file for file in beside if file and not file.lost]
        is_open = any(file.edited or not file.origin for file in own) or bool(_OTHER_PROVIDERS.search(code))
        origins = sorted({*self.settings, *(file.origin for file in own if file.origin)})
        settings = "".join(self._settings_in(call, origin, is_open=is_open) for origin in origins)
        loaded = builds.modules(call, sources, "c_sharp")
        for index, item in enumerate(loaded):
            reads = (_as_variable(call, read, settings, is_open=is_open) for read in item.module.reads)
            loaded[index] = item._replace(module=item.module._replace(reads=tuple(reads)))
        interface.judge(call, loaded)
        if not call.site.running:
            return programs.unknown_program(call)
        is_moved = is_open or _OWN_ADDRESSES.search(code) or re.search(r'(?i)"(urls|endpoints|http_ports)"', settings)
        has_section = any(name.lower().startswith(("kestrel", "aspnetcore_k")) for name in call.env.variables)
        listeners = self._listeners(call) if self.is_web and not (is_moved or has_section) else []
        call.machine.listeners += listeners
        call.leave_gap(Affects.PORTS, not listeners)
        return None

    def _settings_in(self, call: Call, origin: str, *, is_open: bool) -> str:
        """The file's JSON with no comments, or its text where it is not valid."""
        try:
            return json.dumps(call.site.project.parsed(origin, jsonc.parse).plain())
        except Refused as error:
            is_always_read = self.is_web and call.site.running and paths.name(origin) == "appsettings.json"
            site = call.site.unless("the application may not read this file", not is_always_read)
            site.unless("it may be filled in before it is read", is_open).refused(error)
            return call.site.project.text(origin)

    def _need_framework(self, call: Call, framework: Runtime) -> None:
        """With no leave to roll forward, a newer major version is as absent as an older one."""
        here = call.machine.system
        if self.rolls_forward or "DOTNET_ROLL_FORWARD" in call.env.variables or not call.site.running:
            system.need_toolchain(call, *framework)
        elif system.need_toolchain(call, *framework):
            builds.need_exactly(call, framework.name, framework.at_least[:1], *framework[2:])
        if self.is_web and here.image and "dotnet" in here.toolchains and "aspnet" not in here.toolchains:
            defect = f"{here.reference} has no ASP.NET Core, which the project's web SDK needs"
            edits = (Substitute(here.origin, "/runtime:", "/aspnet:"),)
            loss = Loss("runtime-mismatch", here.origin, defect, "use the aspnet image", edits)
            builds.refuse(call, "aspnet", loss)

    def _listeners(self, call: Call) -> list[Listener]:
        knows_ports = not self.framework or self.framework.at_least >= (8,)
        names = _URL_VARIABLES + _PORT_VARIABLES if knows_ports else _URL_VARIABLES
        given = [
            *Options(call.argv[1:], "--urls").values("--urls"),
            *(call.env.get(name) for name in names if name in call.env.variables or not name.startswith("DOTNET_")),
        ]
        value = next((value for value in given if value.present and value.text), None)
        if value is None or not value.known:
            return []
        at = next((step.location for step in value.trail if isinstance(step, Hop)), call.location)
        listeners = [_listener(address.strip(), at) for address in value.text.split(";") if address.strip()]
        # Whoever runs the image may set a variable that comes first.
        call.leave_gap(Affects.PORTS, any(other.doubt for other in given[: given.index(value)]))
        call.leave_gap(Affects.PORTS, call.env.get("ASPNETCORE_HTTPS_PORTS").present)
        return listeners


def has_only_its_images_versions(call: Call) -> bool:
    """Versions lie side by side, and a CI runner comes with several whichever one a step adds."""
    is_extended = call.machine.system.may_have_anything or call.tree.find("/usr/share/dotnet/shared")
    return call.site.in_image and not is_extended


def _listener(address: str, at: Location) -> Listener:
    if address.isdecimal():
        return Listener(Value(address), Value("0.0.0.0"), at)
    host, colon, port = address.rstrip("/").rpartition("//")[2].rpartition(":")
    host, port = (host, port) if colon else (port, "443" if address.startswith("https") else "80")
    opening = Loss("listens-on-loopback", at, "", f"listen on http://+:{port}", (Substitute(at, host, "+"),), False)
    return Listener(Value(port), Value(host), at, opening)


def _as_variable(call: Call, read: Read, settings: str, *, is_open: bool) -> Read:
    """The key `A:B` is the variable A__B, in any letter case."""
    if read.source != "configuration":
        return read
    name = read.name.replace(":", "__")
    spellings = {f"{prefix}{name}".lower() for prefix in ("", "DOTNET_", "ASPNETCORE_")} | {read.name.lower()}
    name = next((given for given in call.env.variables if given.lower() in spellings), name)
    key = read.name.rpartition(":")[2].lower()
    may_be_set = is_open or f'{key}"' in settings.lower() or key in " ".join(call.words[1:]).lower()
    return read._replace(name=name, source="process", eager=read.eager and not may_be_set)
