"""The real `docker-registry` with token authentication, and a token service that knows one user."""

import base64
import datetime
import hashlib
import io
import json
import socket
import subprocess
import tarfile
import time
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.deploy.platforms import Server

LOGIN = base64.b64encode(b"owner:dummy-password").decode()
_OCI = "application/vnd.oci.image"


def _encoded(data):
    return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).rstrip(b"=")


def archive(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as stream:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text)
            stream.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


class Tokens(Server):
    """Anyone may pull, except from private/."""

    def __init__(self):
        super().__init__()
        self.key = rsa.generate_private_key(65537, 2048)
        name, now = x509.Name.from_rfc4514_string("CN=tokens"), datetime.datetime.now(datetime.UTC)
        hour = datetime.timedelta(hours=1)
        request = x509.CertificateBuilder(name, name, self.key.public_key(), 1, now - hour, now + hour)
        self.certificate = request.add_extension(x509.BasicConstraints(True, None), True).sign(
            self.key, hashes.SHA256()
        )

    def token(self, name, actions):
        chain = [base64.b64encode(self.certificate.public_bytes(serialization.Encoding.DER)).decode()]
        access = [{"type": "repository", "name": name, "actions": actions}]
        claims = {"iss": "tokens", "aud": "registry", "exp": int(time.time()) + 600, "access": access}
        signed = _encoded({"typ": "JWT", "alg": "RS256", "x5c": chain}) + b"." + _encoded(claims)
        return (signed + b"." + _encoded(self.key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))).decode()

    def answer(self, request, body):
        name = parse_qs(urlsplit(request.path).query)["scope"][0].split(":")[1]
        may_pull = not name.startswith("private/") or request.headers.get("Authorization") == f"Basic {LOGIN}"
        return 200, {"token": self.token(name, ["pull"] if may_pull else [])}


class Registry:
    def __init__(self, host, tokens, log):
        self.host, self.tokens, self.log = host, tokens, log

    def push(self, name, tag, architectures=("amd64",), files=None, **config):
        session, url = requests.Session(), f"http://{self.host}/v2/{name}"
        session.headers["Authorization"] = f"Bearer {self.tokens.token(name, ['pull', 'push'])}"

        def put(kind, document, version=""):
            content = archive(document) if kind == "layer" else json.dumps(document).encode()
            media = f"{_OCI}.{kind}.v1" + (".tar+gzip" if kind == "layer" else "+json")
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            place = f"{url}/manifests/{version or digest}"
            if kind in ("config", "layer"):
                place = session.post(f"{url}/blobs/uploads/").headers["Location"] + f"&digest={digest}"
            session.put(place, content, headers={"Content-Type": media}).raise_for_status()
            return {"mediaType": media, "digest": digest, "size": len(content)}

        def image(architecture):
            platform = {"architecture": architecture, "os": "linux"}
            settings = put("config", platform | {"config": config})
            layers = [put("layer", files)] if files else []
            return put("manifest", {"schemaVersion": 2, "config": settings, "layers": layers}) | {"platform": platform}

        put("index", {"schemaVersion": 2, "manifests": list(map(image, architectures))}, tag)


@contextmanager
def running(program, folder):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{free.getsockname()[1]}"
    with Tokens() as tokens, (folder / "log").open("w") as log:
        (folder / "ca.pem").write_bytes(tokens.certificate.public_bytes(serialization.Encoding.PEM))
        token = {"realm": tokens.url, "service": "registry", "issuer": "tokens", "rootcertbundle": "ca.pem"}
        storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
        settings = {"version": "0.1", "storage": storage, "http": {"addr": host}, "auth": {"token": token}}
        (folder / "registry.yml").write_text(json.dumps(settings))
        process = subprocess.Popen([program, "serve", "registry.yml"], cwd=folder, stdout=log, stderr=log)
        try:
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"http://{host}/v2/")
                    break
                time.sleep(0.05)
            yield Registry(host, tokens, folder / "log")
        finally:
            process.terminate()
            process.wait()
