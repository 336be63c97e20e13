"""As much of the Hugging Face Hub as a push and a download use, in memory."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "stand-in-token"


@dataclass
class Repository:
    private: bool
    commits: dict = field(default_factory=dict)  # each one's files, the newest last

    def commit(self, files):
        self.commits[hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()] = files
        return self

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.downloads, self.on_request = {}, [], lambda: None

    def add(self, name, *, private, files=None):
        self.repositories[name] = Repository(private).commit(files or {".gitattributes": b""})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.on_request()
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_known = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if self.command == "POST" and not is_known:
            return self._send({"error": "Invalid username or password."}, 401)
        if path == "/api/validate-yaml":
            return self._send({})
        if path == "/api/repos/create":
            return self._create(json.loads(body))
        pattern = r"(?:/api/models)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+)(?:/(.*))?)?"
        name, action, revision, file = re.fullmatch(pattern, path).groups()
        repository = self.server.repositories.get(name)
        if not repository or (repository.private and not is_known):
            return self._send({}, 401, {"X-Error-Code": "RepoNotFound"})
        commit = repository.head if revision in (None, "main") else revision
        if commit not in repository.commits:
            return self._send({}, 404, {"X-Error-Code": "RevisionNotFound"})
        files = repository.commits[commit]
        if action == "commit":
            return self._commit(name, repository, map(json.loads, body.splitlines()))
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self._send({"files": [each | mode for each in json.loads(body)["files"]]})
        if action == "tree":
            rows = [
                {"path": at, "size": len(data), "oid": _oid(data)} for at, data in files.items()
            ]
            return self._send([row | {"type": "file"} for row in rows])
        if action == "resolve":
            self.server.downloads += [file] * (self.command == "GET")
            return self._send(
                files[file], 200, {"X-Repo-Commit": commit, "ETag": _oid(files[file])}
            )
        siblings = [{"rfilename": each} for each in files]
        self._send({"id": name, "sha": commit, "private": repository.private, "siblings": siblings})

    do_HEAD = do_POST = do_GET

    def _create(self, given):
        name = f"{given['organization']}/{given['name']}"
        exists = name in self.server.repositories
        if not exists:
            self.server.add(
                name, private=given.get("private") or given.get("visibility") == "private"
            )
        self._send({"url": f"{self.server.url}/{name}"}, 409 if exists else 200)

    def _commit(self, name, repository, lines):
        files = dict(repository.files)
        for line in lines:
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del files[line["value"]["path"]]
        head = repository.commit(files).head
        self._send({"commitUrl": f"{self.server.url}/{name}/commit/{head}", "commitOid": head})

    def _send(self, answer, status=200, headers=None):
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for header in ({"Content-Length": len(data)} | (headers or {})).items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *_):
        pass


def _oid(data):
    return hashlib.sha1(data).hexdigest()
