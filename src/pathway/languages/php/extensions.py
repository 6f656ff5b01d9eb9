"""Tracks the extensions of the official PHP image, by the files that they leave in conf.d."""

from __future__ import annotations

import re

from pathway import rules
from pathway.engine import system
from pathway.engine.call import Call, Options, Status
from pathway.languages import builds
from pathway.model.layers import Possible, Put
from pathway.model.location import Location
from pathway.model.trail import Loss
from pathway.model.value import is_known

_SETTINGS = "/usr/local/etc/php"


def _ini(name: str) -> str:
    return f"{_SETTINGS}/conf.d/docker-php-ext-{name}.ini"


def install(call: Call) -> Status:
    for word in Options(call.argv[1:], "-j --jobs --ini-name").words:
        name = re.split(r"[-@.]", word)[0].lower() if is_known(word) else "any"
        call.machine.add(Put(_ini(name), builds.made(call)))
        if word.startswith("@composer"):
            system.supply(call, ["composer"])
    call.machine.add(Possible("/usr/local/lib/php", f"{call.program} at {call.location} may put it there"))
    return None


def _may_be_loaded(call: Call, name: str) -> bool:
    for path in (*call.tree.glob(f"{_SETTINGS}/*.ini"), *call.tree.glob(f"{_SETTINGS}/conf.d/*")):
        file = call.tree.find(path)
        text = call.site.project.text(file.origin) if file and file.origin and not file.folder else ""
        if path in (_ini(name), _ini("any")) or name in text or not (text or "docker-php-ext-" in path):
            return True
    folder = call.tree.find(f"{_SETTINGS}/conf.d")
    return bool(folder and folder.doubt)


def need(call: Call, name: str, asked_at: Location) -> None:
    here = call.machine.system
    is_optional = name in rules.load("languages/php")["added_extensions"].split()
    if here.image and here.image.name == "php" and is_optional and not _may_be_loaded(call, name):
        defect = f"{asked_at} requires the extension {name}, which {here.reference} lacks and no step installs"
        loss = Loss("runtime-mismatch", call.location, defect, f"install and enable {name} above this line")
        builds.refuse(builds.unless(call, here.may_have_anything, here.may_have_anything), f"ext-{name}", loss)
