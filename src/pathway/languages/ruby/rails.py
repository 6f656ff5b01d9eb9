"""Boots a Rack or Rails application, and finds where its server listens."""

from __future__ import annotations

import re

from pathway.engine import files, programs, system
from pathway.engine.call import Call, Options, Status
from pathway.engine.products import Listener
from pathway.formats.source import Module, Read, Setting
from pathway.languages import builds, interface, servers
from pathway.languages.manifest import Manifest
from pathway.languages.reading import addresses
from pathway.languages.ruby import interpreter
from pathway.model.gap import Affects
from pathway.model.layers import Possible
from pathway.model.need import Demand
from pathway.model.value import Value, unknown

_BOOTING_TASKS = ("assets:precompile", "db:", "runner")


def _environment(call: Call, flagged: str) -> str | None:
    given = (Value(flagged), call.env.get("RAILS_ENV"), call.env.get("RACK_ENV"))
    value = next((value for value in given if not value.lost and value.text), Value("development"))
    return value.text if value.known else None


def rails(call: Call) -> Status:
    options = Options(call.argv[1:], "-e --environment -p --port -b --binding -P --pid -u -c")
    task = next((word for word in options.words if "=" not in word), "")
    assignments = (word.partition("=") for word in options.words if "=" in word)
    call.env = call.env.set({name: Value(text) for name, _, text in assignments})
    serves = task in ("server", "s")
    if not (serves or task.startswith(_BOOTING_TASKS)) or call.find("config/application.rb") is None:
        return programs.unknown_program(call)
    environment = _environment(call, options.text("-e", "--environment"))
    if serves and call.env.get("RAILS_ENV").lost:  # the server sets it for what it loads
        call.env = call.env.set({"RAILS_ENV": Value(environment) if environment else unknown("RAILS_ENV")})
    _boot(call, environment, serves=serves)
    if serves:
        _listen(call, options, environment)
    elif task == "assets:precompile":
        for folder in ("public", "tmp", "app/assets/builds", "node_modules"):
            call.machine.add(Possible(call.path(folder), f"{task} at {call.location} may put it there"))
    return None


def _boot(call: Call, environment: str | None, *, serves: bool) -> None:
    entries = ["config/boot.rb", "config/application.rb", "config/environment.rb"]
    entries += [f"config/environments/{environment}.rb", *call.tree.glob(call.path("config/initializers/*.rb"))]
    loaded = interpreter.load(call, [call.path(path) for path in entries if call.tree.has(call.path(path))])
    files.require(call, "config/application.rb", "loaded by Rails")
    if database := Manifest.optional(call, "config/database.yml"):
        module = builds.parsed(call, database.origin, interpreter.parse_template)
        loaded.append(interface.Loaded(database.origin, module, call.site.running and not database.edited))
    lock = Manifest.optional(call, "Gemfile.lock") or Manifest.optional(call, "Gemfile")
    libraries = lock.text if lock else ""
    if environment == "production" and (secret := _secret_key(call, loaded, serves=serves)):
        loaded.append(secret)
    names = (f".env.{environment}.local", ".env.local", f".env.{environment}", ".env") if "dotenv" in libraries else ()
    fills_itself = re.search("figaro|chamber|envkey|ssm", libraries)
    interface.judge(call, loaded, [*names, ""] if fills_itself else names)


def _secret_key(call: Call, loaded: list[interface.Loaded], *, serves: bool) -> interface.Loaded | None:
    """In production Rails stops without a secret_key_base, from a variable or from credentials that it can open."""
    application = Manifest.optional(call, "config/application.rb")
    code = "".join(call.site.project.text(item.origin) for item in loaded)
    keys = ("config/master.key", "config/credentials/production.key", "config/secrets.yml")
    if application is None or "secret_key_base" in code or any(_may_be_there(call, path) for path in keys):
        return None
    others = [call.env.get(name) for name in ("SECRET_KEY_BASE_DUMMY", "RAILS_MASTER_KEY")]
    if any(value.present for value in others):
        return None
    # A task fails only if some framework asks for the key as it loads.
    is_asked = serves or re.search(r"""(?m)^require ["'](rails/all|active_storage)""", application.text)
    name = "RAILS_MASTER_KEY" if others[1].supplied and others[1].lost else "SECRET_KEY_BASE"
    is_sure = bool(is_asked) and all(value.lost for value in others) and not call.env.get("SECRET_KEY_BASE").present
    read = Read(name, application.at("class ").line, Demand.REQUIRED, eager=is_sure)
    return interface.Loaded(application.origin, Module((read,)), True)


def _may_be_there(call: Call, written: str) -> bool:
    file = call.tree.expect(call.path(written))
    is_on_workstation = not call.site.pipeline.in_ci and call.site.project.ignored_by(written) and not file
    return bool(is_on_workstation or (file and not file.lost))


def _puma_settings(call: Call, options: Options, environment: str | None) -> tuple[Value | None, bool]:
    """The port that Puma's configuration gives, and whether it binds addresses in another way."""
    named = options.text("-C", "--config")
    config = Manifest.required(call, named) if named and named != "-" else None
    config = (
        config or Manifest.optional(call, f"config/puma/{environment}.rb") or Manifest.optional(call, "config/puma.rb")
    )
    if config is None:
        return None, bool(named)
    interface.judge(
        builds.unless(call, "the application may fill it", "otenv" in config.text),
        interpreter.load(call, [config.path]),
    )
    found = builds.parsed(call, config.origin, interpreter.directives)
    ports = [item for item in found if item.method == "port"]
    binds = config.edited or len(ports) > 1 or any(item.method.endswith("bind") for item in found)
    if not ports:
        return None, binds
    setting = addresses.written_setting(config.text.encode(), "ruby", ports[0].arguments if ports[0].is_certain else "")
    return interface.setting_of(setting, call.env), binds


def _listen(call: Call, options: Options, environment: str | None) -> None:
    configured, binds = _puma_settings(call, Options([]), environment)
    default = (
        unknown("host") if environment is None else Value("localhost" if environment == "development" else "0.0.0.0")
    )
    hosts = [*options.values("-b", "--binding"), call.env.get("BINDING"), call.env.get("HOST")]
    ports = [*options.values("-p", "--port"), call.env.get("PORT")]
    host = next((value for value in hosts if not value.lost), unknown("host") if binds else default)
    port = next((value for value in ports if not value.lost), unknown("port") if binds else configured or Value("3000"))
    opening = servers.opening(call, {"host_flags": ["-b"]}, options, host, port)
    call.machine.listeners.append(Listener(port, host, call.location, opening))


def puma(call: Call) -> Status:
    options = Options(call.argv[1:], "-C --config -e --environment -p --port -b --bind -t --threads -w --workers --dir")
    if options.has("--dir"):
        return programs.unknown_program(call)
    environment = _environment(call, options.text("-e", "--environment"))
    if call.find("config/application.rb") and call.find("bin/rails"):
        _boot(call, environment, serves=True)
    else:
        interface.judge(call, interpreter.load(call, [call.path(next(iter(options.words), "config.ru"))]))
    configured, binds = _puma_settings(call, options, environment)
    if options.has("-p", "--port", "-b", "--bind"):
        call.leave_gap(Affects.PORTS, configured is not None or binds)
        return servers.serve(call)
    port = configured or interface.setting_of(Setting("9292", ("PORT",)), call.env)
    host, port = (unknown("host"), unknown("port")) if binds else (Value("0.0.0.0"), port)
    call.machine.listeners.append(Listener(port, host, call.location))
    return None


def thruster(call: Call) -> Status:
    """A proxy that starts the server, and tells it through PORT where to listen."""

    def port(name: str, default: str) -> Value:
        return interface.setting_of(Setting(default, (f"THRUSTER_{name}", name)), call.env)

    call.machine.listeners.append(Listener(port("HTTP_PORT", "80"), Value("0.0.0.0"), call.location))
    call.leave_gap(Affects.PORTS, not all(call.env.get(name).lost for name in ("TLS_DOMAIN", "THRUSTER_TLS_DOMAIN")))
    inner = call.running(call.argv[1:])
    inner.env = call.env.set({"PORT": port("TARGET_PORT", "3000")})
    system.may_supply(call)
    return programs.run(inner)


def worker(call: Call) -> Status:
    options = Options(call.argv[1:], "-e --environment -r --require -C --config")
    required = options.text("-r", "--require")
    if required.endswith(".rb") and (found := files.require(call, required, f"loaded by {call.program}")):
        interface.judge(call, interpreter.load(call, [found.path]))
    elif not required and call.site.running and call.find("config/application.rb"):
        _boot(call, _environment(call, options.text("-e", "--environment")), serves=False)
    else:
        return programs.unknown_program(call)
    call.leave_gap(Affects.PORTS)
    return None
