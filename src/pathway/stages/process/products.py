"""Starting what a build made: a framework's server, or a Go program."""

from __future__ import annotations

from typing import NamedTuple

from pathway.formats import golang
from pathway.model import paths
from pathway.model.file import File
from pathway.model.need import Kind
from pathway.model.trail import Hop, Loss, Stage
from pathway.model.tree import Put
from pathway.model.value import Value, is_known
from pathway.stages.process import program
from pathway.stages.products import Bundle, Listener
from pathway.stages.shell import programs
from pathway.stages.shell.call import Call, Options, Status, command


class GoProgram(NamedTuple):
    sources: tuple[str, ...]


def need_browser_files(call: Call, bundle: Bundle, folder: str) -> None:
    """A self-contained server may leave out the files for browsers, unless something else is set up to serve them."""
    name = bundle.profile.browser_files
    signs = (name.lstrip(".").encode(), b"assetPrefix")
    if not name or call.tree.has(paths.child(folder, name)) or not call.site.in_image:
        return
    if not any(sign in content for content in call.site.project.loaded.values() for sign in signs):
        defect = f"{bundle.profile.name}'s server comes without {name}, and no COPY brings it, so pages load no script"
        remedy = f"copy {paths.child(paths.parent(bundle.output), name)} to {paths.child(folder, name)}"
        call.site.broken(name, Kind.FILE, Loss("file-not-copied", call.location, defect, remedy))


def serve_bundle(call: Call, bundle: Bundle) -> Status:
    listen = bundle.profile.listen
    given = [*Options(call.argv[1:], "-p --port").values("-p", "--port"), call.env.get(listen["port_variable"])]
    port = next((value for value in given if not value.lost), Value(listen["port"]))
    call.machine.listeners.append(Listener(port, Value(""), call.location))
    # A route's module is loaded when it is first asked for. Only a schema is sure to run at every start.
    reads = [(read._replace(eager=read.eager and "schema" in read.traits), path) for read, path in bundle.server_reads]
    program.need_reads(
        call, call.env.offer(bundle.file_values), [pair for pair in reads if pair[0].source == "process"]
    )
    return None


@command("go")
def go(call: Call) -> Status:
    options = Options(call.argv[2:], "-o -ldflags -tags -gcflags -mod -C -asmflags -installsuffix")
    output = options.text("-o")
    if call.words[1:2] != ["build"] or not output or not is_known(output) or output.endswith("/"):
        return programs.unknown_program(call)
    target = call.path(next(iter(options.words), "."))
    folder = paths.parent(target) if target.endswith(".go") else target
    files = (
        call.tree.find(path) for path in call.tree.glob(paths.child(folder, "*.go")) if not path.endswith("_test.go")
    )
    product = GoProgram(tuple(file.origin for file in files if file and file.origin))
    existing, hop = call.find(output), Hop(Stage.BUNDLER, call.location, "built by go")
    if existing is not None and existing.folder and existing.present:
        return programs.unknown_program(call)
    call.machine.add(Put(call.path(output), File(executable=True, trail=(hop,), product=product)))
    return None


@command("<product>")
def start_product(call: Call) -> Status:
    file, project = call.find(call.words[0]), call.site.project
    if file is not None and isinstance(file.product, GoProgram):
        program.judge(
            call, [program.Loaded(path, golang.parse(project.read(path)), True) for path in file.product.sources]
        )
        if call.machine.listeners:
            return None
    return programs.unknown_program(call)
