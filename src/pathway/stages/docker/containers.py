"""A container that a workflow starts to stay: it has to be detached, and its name has to be free."""

from __future__ import annotations

import re

from pathway.engine.call import Call, Options
from pathway.engine.references import substitutions
from pathway.model.need import Kind
from pathway.model.trail import Loss

_REMOVED = r"(?m)^[^#\n]*?docker (?:container )?rm (?:-\S+ )*([A-Za-z][\w.-]+)(?= *(?:$|[|&;2]))"


def check_start(call: Call, options: Options) -> None:
    if not call.in_workflow or call.may_fail or call.output_is_taken:
        return
    text, name = call.site.project.text(call.location.path), options.text("--name")
    is_detached = any(re.fullmatch(r"-[a-z]*d[a-z]*|--detach", flag) for flag, _ in options.flags)
    is_a_server = name and options.has("-p", "--publish") and len(options.words) == 1 and not options.has("--rm")
    if is_a_server and not is_detached and not re.search(r"(?m)(?<!&)& *$|nohup|timeout ", text):
        defect, edits = "this container is not detached, so the step never ends", call.edit(" run ", " run -d ")
        loss = Loss("command-refused", call.location, defect, "add -d", edits, False, guess="it may end by itself")
        call.site.broken("--detach", Kind.PROGRAM, loss, fatal=True)
    removed = set(re.findall(_REMOVED, text)) if is_detached else set()
    if len(removed) == 1 and f"--name {name} " in text:
        other = removed.pop()
        if (
            other != name
            and len(re.findall(r"--name\b", text)) == 1
            and not re.search(r"\$\(docker|prune|compose", text)
        ):
            defect = (
                f"the job removes the container {other}, and starts {name}, whose name is still taken the next time"
            )
            edits = substitutions(
                call.site,
                call.location,
                rf"docker (?:container )?(?:rm|stop) (?:-\S+ )*({re.escape(other)})(?![\w.-])",
                name,
            )
            loss = Loss(
                "command-refused", call.location, defect, "use one name", edits, False, guess="it may be renamed"
            )
            call.site.broken(name, Kind.PROGRAM, loss, fatal=True)
