"""Starts the server that a framework's build made."""

from __future__ import annotations

from pathway.engine.call import Call, Options, Status
from pathway.engine.products import Bundle, Listener
from pathway.languages import interface
from pathway.languages.javascript.packages.manifest import nearest_package
from pathway.languages.servers import OWN_HOST_NAME
from pathway.model import paths
from pathway.model.need import Kind
from pathway.model.trail import Loss
from pathway.model.value import Value


def need_browser_files(call: Call, bundle: Bundle, folder: str) -> None:
    """A self-contained server may leave out the files for browsers, unless something else is set up to serve them."""
    for public, at in bundle.public_files if bundle.profile.browser_files else ():
        file = call.tree.find(paths.child(folder, public))
        if file is None or (not file.present and file.product is bundle):
            defect = f"{at} asks for {public}, and {bundle.profile.name}'s server comes without that folder"
            remedy = f"copy {bundle.profile.public} to {paths.child(folder, bundle.profile.public)}"
            call.site.broken(public, Kind.FILE, Loss("file-not-copied", call.location, defect, remedy))
    name = bundle.profile.browser_files
    signs = (name.lstrip(".").encode(), b"assetPrefix")
    if not name or call.tree.has(paths.child(folder, name)) or not call.site.in_image:
        return
    if not any(sign in content for content in call.site.project.loaded.values() for sign in signs):
        defect = f"{bundle.profile.name}'s server comes without {name}, and no COPY brings it, so pages load no script"
        remedy = f"copy {paths.child(paths.parent(bundle.output), name)} to {paths.child(folder, name)}"
        call.site.broken(name, Kind.FILE, Loss("file-not-copied", call.location, defect, remedy))


def _host(call: Call, bundle: Bundle) -> Value:
    """A self-contained server may bind what a variable names, and that is HOSTNAME, which Docker sets."""
    listen, walk = bundle.profile.listen, call.site.walk
    name = listen.get("host_variable", "")
    if not name or not call.site.in_image:
        return Value("")
    if name in call.env.variables and not call.env.get(name).lost:
        return call.env.get(name)
    package = nearest_package(walk.project, walk.workstation, paths.in_checkout(bundle.folder))
    majors = package.major_versions(bundle.profile.package) if package else set()
    return Value(OWN_HOST_NAME if min(majors, default=0) >= int(listen["host_since"]) else "")


def serve_bundle(call: Call, bundle: Bundle, *, is_standalone: bool = False) -> Status:
    listen = bundle.profile.listen
    given = [*Options(call.argv[1:], "-p --port").values("-p", "--port"), call.env.get(listen["port_variable"])]
    port = next((value for value in given if not value.lost), Value(listen["port"]))
    call.machine.listeners.append(Listener(port, _host(call, bundle) if is_standalone else Value(""), call.location))
    need_server_reads(call, bundle)
    return None


def need_server_reads(call: Call, bundle: Bundle) -> None:
    # A route's module is loaded when it is first asked for. Only a schema is sure to run at every start.
    reads = [(read._replace(eager=read.eager and "schema" in read.traits), path) for read, path in bundle.server_reads]
    interface.need_reads(
        call, call.env.offer(bundle.file_values), [pair for pair in reads if pair[0].source == "process"]
    )
