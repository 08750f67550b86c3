"""GitHub on the loopback interface, as its REST documentation describes it: one repository, served by real git."""
import base64
import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

NAME = "octo/engine"
TOKEN = "ghp_fixture" + "0123456789" * 3
BOT = "bench-bot"


class StandIn(ThreadingHTTPServer):
    def __init__(self, project):
        super().__init__(("127.0.0.1", 0), Handler)
        self.project = project
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.permissions = {"maintainer": "write", "owner": "admin", "triager": "read", BOT: "write"}
        self.pulls, self.comments, self.reviews, self.statuses = {}, [], {}, {}
        self.requests, self.alerts, self.hooks = [], [], []
        self.ticks = 0
        self.lock = threading.RLock()
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # a client that a test killed

    def touch(self, number):
        self.ticks += 1
        self.pulls[number]["updated_at"] = f"2026-03-01T09:{self.ticks // 60:02}:{self.ticks % 60:02}Z"

    def open_pull(self, number, head, author="maintainer", fork=None, body=None, labels=()):
        self.pulls[number] = {
            "number": number, "state": "open", "title": "Fuse @everyone", "body": body, "user": {"login": author},
            "author_association": "MEMBER", "html_url": f"{self.url}/{NAME}/pull/{number}",
            "labels": [{"name": label} for label in labels],
            "head": {"repo": {"full_name": f"{fork}/engine" if fork else NAME}},
            "base": {"ref": "main", "repo": {"full_name": NAME}}}
        self.push(number, head)

    def push(self, number, head):
        with self.lock:
            self.project.git("update-ref", f"refs/pull/{number}/head", head)
            self.pulls[number]["head"]["sha"] = head
            self.touch(number)

    def comment(self, number, author, body):
        self.touch(number)
        self.comments.append({"id": 5_000_000_000 + self.ticks, "pull": number, "user": {"login": author}, "body": body})
        return self.comments[-1]

    def review(self, number, author, state, commit):
        self.reviews.setdefault(number, []).append({"user": {"login": author}, "state": state, "commit_id": commit})
        self.touch(number)

    def reports(self, number):
        return [each["body"] for each in self.comments if each["pull"] == number and each["user"]["login"] == BOT]

    def states(self, commit):
        return [status["state"] for status in self.statuses.get(commit, [])]

    def writes(self):
        return [request for request in self.requests if not request.startswith("GET") and ".git/" not in request]

    def once(self, pattern, action=None, answer=None, takes_effect=False):
        """At the next request that matches "METHOD PATH": calls `action`, and gives `answer` in place of its own."""
        self.hooks.append((pattern, action, answer, takes_effect))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def serve(self):
        hub, url = self.server, urlsplit(self.path)
        self.query = {key: values[0] for key, values in parse_qs(url.query).items()}
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {url.path}"
        with hub.lock:
            hub.requests.append(request)
            hook = next((hook for hook in hub.hooks if re.search(hook[0], request)), None)
            _, action, answer, takes_effect = hub.hooks.pop(hub.hooks.index(hook)) if hook else (None,) * 4
            if action:
                action()
            own = self.route(request, url) if answer is None or takes_effect else None
            status, content, headers = answer or own
            data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"X-RateLimit-Remaining": 4999, "X-RateLimit-Reset": 4102444800, **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def route(self, request, url):
        hub = self.server
        if request == "POST /webhook":
            hub.alerts.append({**json.loads(self.body), "authorization": self.headers.get("Authorization")})
            return 200, {}, {}
        if url.path.startswith(f"/{NAME}.git/"):
            return self.serve_git(url)
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}, {}
        if not self.headers.get("User-Agent"):
            return 403, {"message": "Request forbidden by administrative rules"}, {}
        routes = {
            "GET /user": lambda: (200, {"login": BOT}, {}),
            "GET ~": lambda: (200, {"full_name": NAME, "clone_url": f"{hub.url}/{NAME}.git"}, {}),
            "GET ~/pulls": lambda: self.page([pull for pull in hub.pulls.values() if pull["state"] == "open"]),
            r"GET ~/pulls/(\d+)": lambda number: (200, hub.pulls[int(number)], {}),
            r"GET ~/pulls/(\d+)/reviews": lambda number: self.page(hub.reviews.get(int(number), [])),
            r"GET ~/collaborators/([^/]+)/permission": lambda who: (200, {"permission": hub.permissions.get(who, "read")}, {}),
            r"GET ~/issues/(\d+)/comments": lambda number: self.page([c for c in hub.comments if c["pull"] == int(number)]),
            r"POST ~/issues/(\d+)/comments": lambda number: self.too_long() or (201, hub.comment(int(number), BOT, self.text()), {}),
            r"PATCH ~/issues/comments/(\d+)": lambda which: self.too_long() or self.edit(int(which)),
            r"DELETE ~/issues/comments/(\d+)": lambda which: self.delete(int(which)),
            r"GET ~/commits/(\w+)/statuses": lambda commit: self.page(hub.statuses.get(commit, [])[::-1]),
            r"POST ~/statuses/(\w+)": self.add_status}
        for pattern, answer in routes.items():
            if match := re.fullmatch(pattern.replace("~", f"/api/v3/repos/{NAME}").replace(" /user", " /api/v3/user"), request):
                return answer(*match.groups())
        return 404, {"message": "Not Found"}, {}

    def page(self, items):
        size, page = min(int(self.query.get("per_page", 30)), 100), int(self.query.get("page", 1))
        last = max(1, -(-len(items) // size))
        targets = ({"prev": page - 1} if page > 1 else {}) | ({"next": page + 1, "last": last} if page < last else {})
        links = [f'<{self.server.url}{urlsplit(self.path).path}?{urlencode({**self.query, "page": number})}>; rel="{name}"'
                 for name, number in targets.items()]
        return 200, items[(page - 1) * size:page * size], {"Link": ", ".join(links)} if links else {}

    def text(self):
        return json.loads(self.body)["body"]

    def too_long(self):
        return len(self.text()) > 65536 and (422, {"message": "Body is too long (maximum is 65536 characters)"}, {})

    def edit(self, which):
        comment = next(each for each in self.server.comments if each["id"] == which)
        comment["body"] = self.text()
        return 200, comment, {}

    def delete(self, which):
        self.server.comments = [each for each in self.server.comments if each["id"] != which]
        return 204, b"", {}

    def add_status(self, commit):
        status = json.loads(self.body)
        if status["state"] not in ("error", "failure", "pending", "success") or len(status["description"]) > 140:
            return 422, {"message": "Validation Failed"}, {}
        self.server.statuses.setdefault(commit, []).append(status)
        return 201, status, {}

    def serve_git(self, url):
        """The repository is private: git must show the token."""
        if self.headers.get("Authorization") != "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode():
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        project = self.server.project
        environment = {**project.environment, "GIT_PROJECT_ROOT": str(project.folder), "GIT_HTTP_EXPORT_ALL": "1",
                       "PATH_INFO": url.path.replace(f"/{NAME}.git", "/.git"), "QUERY_STRING": url.query,
                       "REQUEST_METHOD": self.command, "CONTENT_TYPE": self.headers.get("Content-Type", ""),
                       "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
                       "GIT_PROTOCOL": self.headers.get("Git-Protocol", "")}
        output = subprocess.run(["git", "http-backend"], input=self.body, env=environment, capture_output=True).stdout
        head, _, data = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return int(headers.pop("Status", "200")[:3]), data, headers
