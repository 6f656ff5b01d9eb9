"""Programs that add a system's packages and users."""

from __future__ import annotations

import re
from dataclasses import replace

from pathway import rules
from pathway.engine import programs, system, tabled
from pathway.engine.call import Call, Options, Status
from pathway.engine.commands import distribution
from pathway.engine.system.programs import added_files
from pathway.model.file import File
from pathway.model.layers import Put
from pathway.model.need import Kind
from pathway.model.value import is_known
from pathway.rules import names
from pathway.rules.packages import not_brought_by, programs_of

_VALUED = "-o -t -c -X --virtual --repository --option --target-release --releasever --root --installroot"
_APT_LISTS = "/var/lib/apt/lists/Packages"


def packages(call: Call) -> Status:
    image, options = call.machine.system.image, Options(call.argv[1:], _VALUED)
    verb, *wanted = [*options.words, *(word.text for word in options.after_dashes)] or [""]
    if image is None:
        return programs.prints_only(call)
    if call.program.startswith("apt") and (verb == "update" or options.has("-U", "--update")):
        call.machine.add(Put(_APT_LISTS, File()))
        distribution.need_lists(call)
    if verb == "del":
        _need_virtual(call, wanted)
    system.supply(call, options.texts("--virtual", "-t") if call.program == "apk" else ())
    if verb in ("build-dep", "satisfy", "groupinstall", "group", "module", "swap", "localinstall"):
        system.may_supply(call, anything=True)
    if verb in ("install", "add", "reinstall"):
        if call.program.startswith("apt"):
            _need_lists(call, wanted)
            _need_consent(call, options, wanted)
        if any(word.lost for word in options.operands):
            system.may_supply(call, anything=True)
        for package in wanted:
            _install(call, package, image.release, recommends=not options.has("--no-install-recommends"))
    return programs.prints_only(call)


def _install(call: Call, package: str, release: str | None, *, recommends: bool) -> None:
    is_named = is_known(package) and "*" not in package
    supplied = programs_of(call.program, package, recommends=recommends, release=release) if is_named else None
    name = package.partition("=")[0]
    distribution.need_package(call, name)
    distribution.note_pin(call, package)
    loaders = [libc for libc, suppliers in rules.load("packages/loaders").items() if name in suppliers or not is_named]
    system.supply(call, [*(name.split("-")[:1] if supplied is None else supplied), *loaders, name])
    if supplied is None:
        but = not_brought_by(call.program, name) if is_named else frozenset()
        system.may_supply(call, f"the package {name}" if name and is_named else "", anything=True, but=but)
    elif any(names.is_a("toolchain_programs", program) for program in supplied):
        system.may_supply(call, f"the package {name}")  # its maker's own repository may bundle more with it


def _need_lists(call: Call, wanted: list[str]) -> None:
    """Images come without apt's lists, and most steps remove them again."""
    here = call.machine.system
    lacking = next((name for name in wanted if names.is_a("system_programs", name)), None)
    if lacking is None or here.package_manager != "apt" or system.has_program(call, lacking) is not False:
        return
    if added_files(call).expect(_APT_LISTS) or call.site.unsure or call.may_fail:
        return
    defect = f"{call.program} has no package lists here, so it cannot find {lacking}"
    edits = call.edit(f"RUN {call.program} ", f"RUN apt-get update && {call.program} ")
    call.refuse(lacking, Kind.PROGRAM, "program-missing", defect, "run `apt-get update` first", edits)
    call.machine.add(Put(_APT_LISTS, File()))


def _need_consent(call: Call, options: Options, wanted: list[str]) -> None:
    """apt asks before it installs more than it was told to, and a build has nobody to answer."""
    agrees = any(re.match(r"-\w*(y|qq)|--(yes|assume-yes|quiet|option)|-[oq]", name) for name, _ in options.flags)
    if agrees or call.stdin is not None or call.site.running or added_files(call).names("/etc/apt/apt.conf.d"):
        return
    asking = rules.load("packages/managers")["apt"]["never_alone"].split()
    if name := next((name for name in wanted if name in asking and system.has_program(call, name) is False), None):
        defect = f"{call.program} asks whether to install what {name} needs, and gives up when nobody answers"
        is_configured = re.search("(?i)assume.yes", call.site.project.text(call.location.path))
        if all(map(is_known, call.words)) and not is_configured:
            edits = call.edit(f" install {wanted[0]}", f" install -y {wanted[0]}")
            call.refuse(name, Kind.PROGRAM, "program-missing", defect, "add -y", edits)


def _need_virtual(call: Call, wanted: list[str]) -> None:
    """By convention, a name with a dot in front is a group that an earlier `apk add --virtual` made."""
    here = call.machine.system
    for name in (name for name in wanted if name.startswith(".") and name not in here.supplied):
        is_the_images = name.endswith("rundeps") or name == ".phpize-deps"
        if not is_the_images and not call.may_fail:
            defect = f"no step of this stage adds {name}, so apk cannot delete it"
            call.refuse(name, Kind.PROGRAM, "program-missing", defect, "delete it in the stage that adds it")


def package_files(call: Call) -> Status:
    if Options(call.argv[1:]).operands:
        system.may_supply(call, anything=True)
    return programs.prints_only(call)


def account(call: Call) -> Status:
    """The flags differ between systems, so any operand may be the name."""
    options, here = Options(call.argv[1:], "-u --uid"), call.machine.system
    flags = {name for name, _ in options.flags}
    if call.program == "adduser" and here.package_manager == "apt" and (foreign := flags & {"-D", "-S", "-H"}):
        defect = f"{min(foreign)} is a flag of Alpine's adduser, and {here.reference} has Debian's"
        call.refuse("adduser", Kind.PROGRAM, "user-missing", defect, "use useradd, or adduser's long flags")
    if entry := programs.entry_of(call):
        tabled.apply(call, entry)
    uid = options.text("-u", "--uid")
    added = [word for word in [*options.words, *(value.text for value in options.after_dashes)] if word != "root"]
    if not all(map(is_known, added)):
        system.may_supply(call, anything=True)
    accounts = dict.fromkeys(added, int(uid) if uid.isdecimal() else None)
    merged = {**here.accounts, **accounts} if uid else {**accounts, **here.accounts}
    call.machine.system = replace(call.machine.system, accounts=merged)
    return programs.prints_only(call)
