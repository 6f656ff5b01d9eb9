"""The server behind SSH: one more machine, of which the files show only what a pipeline sends there."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping

from pathway.engine import files, programs
from pathway.engine.call import Call, Machine, Options, Status
from pathway.engine.shell.interpreter import Shell
from pathway.engine.shell.refusal import complaint
from pathway.formats import shell as ast
from pathway.model import paths
from pathway.model.edit import Edit, Substitute
from pathway.model.environment import Environment
from pathway.model.layers import Copied, Unknown
from pathway.model.location import Location
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Tree, has_wildcard
from pathway.model.value import HOLE, Value, is_known, unknown
from pathway.rules import names

_DISK = "/.server"  # the server's files are kept in the sender's tree, so that a later step finds them
_HOME = "/root"
_REMOTE = re.compile(r"[^/:]+:(.*)")
_SSH_FLAGS = "-b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
_SCP_FLAG_WITH_VALUE = re.compile(r"-[346ABCOpqRrsTv]*[cDFiJloPSX]")  # it may be joined to others, as in -rP
_GIVES_A_PORT = re.compile(r"\bPort[ =]+[$\d]| -r?[pP][$\d]| -F ")  # in another way than by its flag and a word
_RSYNC_FLAGS = "-e -f --rsh --exclude --include --filter --exclude-from"


def send(call: Call, source: str, target: str) -> None:
    """`target` is the path that the file or folder gets on the server."""
    place = paths.resolve(_HOME, target.replace("~", _HOME, 1))
    hop = Hop(Stage.CI, call.location, "sent to the server")
    call.machine.add(Copied(call.tree, call.path(source), _DISK + place, hop))


def copy(call: Call) -> Status:
    """scp and rsync."""
    valued = list(filter(_SCP_FLAG_WITH_VALUE.fullmatch, call.words)) if call.program == "scp" else _RSYNC_FLAGS.split()
    options = Options(call.argv[1:], valued)
    if call.program == "scp":
        _check_flag_order(call)
        port = options.text(*(flag for flag in valued if flag.endswith("P")))
        _check_port(call, [word for word in call.words if "@" in word], port)
        _read_key(call, options.texts("-i"))
    *sources, last = options.words or [""]
    programs.publish(call, f"upload with {call.program}")
    target = _REMOTE.fullmatch(last)
    if target is None:
        files.need_folder(call, last)
        call.may_write(call.program, builds=False)
    for source in sources if target and is_known(call.cwd) else ():
        # The value of a flag that is not listed would look like a source.
        if not is_known(source) or ":" in source or not (source == sources[-1] or call.program == "scp"):
            continue
        if has_wildcard(source):
            files.read(
                call, source if call.in_workflow else next(up for up in paths.ancestors(source) if not has_wildcard(up))
            )
        elif target and (found := files.read(call, source)):
            name, folder = paths.name(found.path), target[1]
            if call.program == "scp" and found.file.folder and found.file.present:
                _need_recursion(call, options)
            is_content = source == "." or (call.program == "rsync" and source.endswith("/"))
            is_renamed = len(sources) == 1 and not found.file.folder and "." in paths.name(folder)
            send(call, found.path, folder if is_content or is_renamed else f"{folder or '.'}/{name}")
    return programs.prints_only(call)


def _need_recursion(call: Call, options: Options) -> None:
    has_unseen_flags = any(not is_known(word) and ":" not in word for word in options.words)
    if not has_unseen_flags and not any(re.match(r"-[346ABCOpqRsTv]*r", flag) for flag, _ in options.flags):
        defect = "scp copies no folder without -r"
        call.refuse("-r", Kind.PROGRAM, "command-refused", defect, "add -r", call.edit("scp ", "scp -r "))


def _read_key(call: Call, keys: list[str]) -> None:
    for key in keys if call.in_workflow and call.machine.job and not call.machine.job.unfollowed_actions else ():
        files.read(call, key)


def scan_key(call: Call) -> Status:
    options = Options(call.argv[1:], "-p -t -T -f")
    if options.has("-p"):
        _check_port(call, options.words[:1], options.text("-p"))
    return programs.prints_only(call)


def _check_port(call: Call, servers: list[str], port: str) -> None:
    """An earlier command of the job reaches the same server on a port of its own."""
    job, project = call.machine.job, call.site.project
    if not job or not call.in_workflow or port == "22" or not (port or job.ports):
        return
    if _GIVES_A_PORT.search(project.text(call.location.path)):
        return
    for server in (each.rpartition("@")[2].partition(":")[0] for each in servers):
        if port:
            job.ports[server] = call.location
        elif server in job.ports:
            flag, spelt = (
                "-P" if call.program == "scp" else "-p",
                re.search(r" -[pP] (\$\{\{.*?\}\}|\d+) ", project.line(job.ports[server])),
            )
            edits = call.edit(f"{call.program} ", f"{call.program} {flag} {spelt[1]} ") if spelt else ()
            defect = f"this {call.program} uses port 22, and line {job.ports[server].line} another on the same server"
            loss = Loss("command-refused", call.location, defect, f"add {flag}", edits, False, guess="that may be 22")
            call.site_if_it_stops.broken("port", Kind.PORT, loss, fatal=True)


def _check_flag_order(call: Call) -> None:
    for before, file, flag in zip(call.words, call.words[1:], call.words[2:], strict=False):
        is_a_flags_value = not is_known(before) or _SCP_FLAG_WITH_VALUE.fullmatch(before)
        if re.match(r"-\w", flag) and not is_a_flags_value and is_known(file) and call.tree.has(call.path(file)):
            defect = f"scp takes flags only before its first file, so it takes {flag[:2]} for a file"
            loss = Loss("command-refused", call.location, defect, "put the flags first")
            call.site_if_it_stops.broken(flag[:2], Kind.PROGRAM, loss, fatal=True)
            return


def ssh(call: Call) -> Status:
    options = Options(call.argv[1:], _SSH_FLAGS, stop_at_operand=True)
    after_host = Options(options.operands[1:], _SSH_FLAGS, stop_at_operand=True)
    _read_key(call, [*options.texts("-i"), *after_host.texts("-i")])
    text, start = " ".join(after_host.words), call.location
    if call.stdin is not None and re.fullmatch(r"((/bin/)?(ba)?sh( -\w+)*)?", text):
        text, start = call.stdin.text, call.location.down(1)
    is_garbled = ast.is_garbled(text)
    if call.in_workflow and is_garbled and not HOLE.search(text[-12:]) and (found := complaint(text)):
        defect, guess = f"the server's shell refuses this script: {found[1]}", "a value may complete it"
        loss = Loss("file-refused", call.location, defect, "mend it; `bash -n` checks it", guess=guess)
        call.site_if_it_stops.broken("ssh", Kind.PROGRAM, loss, fatal=True)
    _check_port(call, options.words[:1], options.text("-p") or after_host.text("-p"))
    if call.site.pipeline.in_ci and not call.site.in_image and not is_garbled:
        flags = " ".join(name + value.text for name, value in (*options.flags, *after_host.flags))
        sent = call.env.variables if "SendEnv" in flags else {}
        remedy = "let the runner's shell expand {}: use double quotes, or a here-document with no quotes"
        run(call, text, start, sent, lambda name: (remedy.format(name), ()), has_terminal="-t" in flags)
    return programs.prints_only(call)


def through_gcloud(call: Call) -> Status:
    script = Options(call.argv[1:], "--command").values("--command")
    return ssh(call.running(["ssh", "server", *script])) if script else programs.unknown_program(call)


def run(
    call: Call,
    text: str,
    start: Location,
    sent: Mapping[str, Value],
    repair: Callable[[str], tuple[str, tuple[Edit, ...]]],
    inlined: Iterable[Value] = (),
    *,
    has_terminal: bool = False,
) -> None:
    """Run a script on the server, with the variables that are `sent`."""
    tree = Tree(Copied(call.tree, _DISK, "/", None), Unknown("/", "the server may have it"))
    env = Environment(sent, lambda name: unknown(name, "the server may set it"))
    site = call.site.unless("the script goes on without it", call.may_fail)
    site = site.unless("the server gives it a terminal", has_terminal and "-it " in text)
    received = _sent(call)
    shell = Shell(
        Call(site, Machine(tree, received=received), env, _HOME, call.location),
        start,
        list(inlined),
        exits_on_error=True,
    )
    shell.run(text)
    _check_compose_file(call, text, start, list(map(paths.name, received)))
    if shell.variables.exported.is_open:
        return  # it has read a file of the server's, which may set anything
    for name in sorted(shell.variables.expanded - shell.variables.assigned.keys() - sent.keys()):
        value, use = call.env.variables.get(name), re.search(rf"\$\{{?{re.escape(name)}\b(?!:?[-+=])", text)
        if (
            value
            and value.trail
            and use
            and not names.is_a("ambient", name)
            and not re.search(rf"\b{name}=(?!\W*{name}\b)", text)
        ):
            defect = f"{name} is set on the runner, but this script runs on the server"
            loss = Loss("not-exported", start.down(text.count("\n", 0, use.start())), defect, *repair(name), safe=False)
            site.broken(name, Kind.VARIABLE, loss, value.trail)


def _sent(call: Call) -> list[str]:
    layers = (layer for layer in call.tree.layers if isinstance(layer, Copied) and layer.target.startswith(_DISK))
    return [layer.target.removeprefix(_DISK) for layer in layers]


def _check_compose_file(call: Call, text: str, start: Location, sent: list[str]) -> None:
    """The job sends one Compose file, and starts another."""
    meant = [name for name in sent if re.fullmatch(r".*compose.*\.ya?ml", name)]
    used = re.search(r"compose .*?(?:-f|--file)[ =](?:\S*/)?([\w.-]+\.ya?ml)", text)
    if used and len(meant) == 1 and used[1] not in sent and meant[0] not in text:
        at = start.down(text.count("\n", 0, used.start()))
        defect, edits = f"this uses {used[1]}, but the job sends {meant[0]}", (Substitute(at, used[1], meant[0]),)
        loss = Loss("file-missing", at, defect, f"write {meant[0]}", edits, False, guess="the server may have it")
        call.site.broken(used[1], Kind.FILE, loss, fatal=True)
