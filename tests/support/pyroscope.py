"""A stand-in for Pyroscope's /ingest on loopback, with its default limits and its errors."""
import gzip
import json
import re
import ssl
import threading
import time
import urllib.parse
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.tools import need, run

CPU_TYPE = "process_cpu:samples:count:cpu:nanoseconds:cpu:nanoseconds"


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(data):
    """A protobuf message, as {number: values}. pprof has only varints and runs of bytes."""
    found, place = defaultdict(list), 0

    def number():
        nonlocal place
        start = place
        while data[place] > 127:
            place += 1
        place += 1
        return data[start] if place == start + 1 else next(varints(data[start:place]))

    while place < len(data):
        key, value = number(), number()
        if key & 7 == 2:
            value, place = data[place:place + value], place + value
        found[key >> 3].append(value)
    return found


def numbers(values):
    """Of a repeated field, packed or not."""
    return [each for value in values
            for each in (varints(value) if isinstance(value, bytes) else [value])]


class Profile:
    def __init__(self, body):
        plain = gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body
        message = fields(plain)
        strings = [text.decode() for text in message[6]]
        functions = {each[1][0]: strings[sum(each[2])] for each in map(fields, message[5])}
        locations = {each[1][0]: [functions[line[1][0]] for line in map(fields, each[4])]
                     for each in map(fields, message[4])}
        assert 0 not in functions and 0 not in locations
        self.size, self.time_ns, self.period = len(plain), sum(message[9]), sum(message[12])
        self.types = [strings[each[part][0]] for each in map(fields, message[1] + message[11])
                      for part in (1, 2)]
        self.samples = [
            (";".join(reversed([name for place in numbers(each[1]) for name in locations[place]])),
             numbers(each[2]),
             {strings[label[1][0]]: strings[label[2][0]]
              for label in map(fields, each[3]) if sum(label[2])})
            for each in map(fields, message[2])]


@dataclass
class Answer(Exception):
    """A status of 0 closes the connection instead."""
    status: int = 200
    body: str = ""
    headers: dict = field(default_factory=dict)


def error(status, message, code="unknown"):
    return Answer(status, json.dumps({"code": code, "message": message}, separators=",:") + "\n",
                  {"Content-Type": "application/json"})


def push_error(code, message, status=422):
    """/ingest has this one status for all that goes wrong further in."""
    return error(status, "pushing IngestInput-pprof failed push series with index 0 and id "
                 f"27a4a571-a7cc-4853-b9f6-e0e841bc1945 failed: {code}: {message}")


def parse_name(name):
    """There are no quotes and no escapes: a value ends at the first comma or closing brace."""
    service, _, rest = name.partition("{")
    if not re.fullmatch(r"[-\w.]+", service.strip(), re.A):
        raise error(400, "name: invalid application name", "invalid_argument")
    labels = {"service_name": service.strip()}
    for key, value in re.findall(r"([^=}]*)=([^,}]*)[,}]", rest):
        if not re.fullmatch(r"[\w.]+", key.strip(), re.A):
            raise error(400, "name: invalid label name", "invalid_argument")
        labels[key.strip()] = value.strip()
    return labels


def stamp(seconds):
    return time.strftime("%Y-%m-%d %H:%M:%S +0000 UTC", time.gmtime(seconds))


@dataclass
class Request:
    target: str
    headers: dict
    body: bytes
    client: tuple = ()
    arrived: float = field(default_factory=time.monotonic)

    @property
    def query(self):
        return dict(urllib.parse.parse_qsl(self.target.partition("?")[2], errors="strict"))


class Pyroscope:
    """`before` may raise an Answer in place of storing a profile, and `after` once it is stored."""

    def __init__(self):
        self.before = self.after = lambda request: None
        self.authorization, self.wants_tenant, self.prefix = None, False, ""
        self.oldest_s, self.series_limit, self.size_limit = 3600, 5000, 4 << 20
        self.clock, self.lock = time.time, threading.Lock()
        self.requests = []
        # {(labels, milliseconds): {stack: nanoseconds}}. A repeat is dropped, as compaction does.
        self.stored = {}
        self.series, self.repeats = set(), 0

    def check(self, labels, profile):
        now, when = self.clock(), profile.time_ns / 1e9
        shown = "{" + ", ".join(f"{key}={json.dumps(labels[key])}" for key in sorted(labels)) + "}"
        if profile.size > 2 << 20:
            raise push_error("resource_exhausted", "push rate limit (4.0 MiB) exceeded", 429)
        if not now - self.oldest_s < when < now + 600:
            raise push_error(
                "invalid_argument", f"profile with labels '{shown}' is outside of ingestion window "
                f"(profile timestamp: {stamp(when)}, the ingestion window starts at "
                f"{stamp(now - self.oldest_s)} and ends at {stamp(now + 600)})")
        if profile.size > self.size_limit or len(profile.samples) > 16000:
            raise push_error("invalid_argument", f"the profile with labels '{shown}' exceeds the "
                             f"size limit (max_profile_size_byte, actual: {profile.size})")
        if len(labels) + 3 > 30 or any(
                len(value.encode()) > 2048 or not re.fullmatch(r"[a-zA-Z_]\w*", key, re.A)
                for key, value in labels.items()):
            raise push_error("invalid_argument", f"invalid labels '{shown}'")

    def store(self, request):
        query, profile = request.query, Profile(request.body)
        assert query["format"] == "pprof" and ":".join(["process_cpu", *profile.types]) == CPU_TYPE
        assert int(query["from"]) <= profile.time_ns / 1e9 < int(query["until"])
        assert profile.period and profile.samples
        named, groups = parse_name(query["name"]), defaultdict(Counter)
        for stack, (_, nanoseconds), labels in profile.samples:
            groups[frozenset((labels | named).items())][stack] += nanoseconds
        for series in groups:
            self.check(dict(series), profile)
            if series not in self.series and len(self.series) >= self.series_limit:
                raise push_error("resource_exhausted", "Maximum active series limit exceeded")
        for series, stacks in groups.items():
            self.series.add(series)
            self.repeats += (series, profile.time_ns // 10**6) in self.stored
            self.stored.setdefault((series, profile.time_ns // 10**6), stacks)

    def ingest(self, request):
        self.requests.append(request)
        try:
            if request.target.partition("?")[0] != f"{self.prefix}/ingest":
                raise Answer(404, "404 page not found")
            if len(request.target) > 8000:
                raise Answer(414)
            if request.headers.get("Authorization") != self.authorization:
                raise error(401, f"invalid credentials: {request.headers.get('Authorization')}")
            if self.wants_tenant and "X-Scope-OrgID" not in request.headers:
                raise error(401, "no org id", "unauthenticated")
            self.before(request)
            with self.lock:
                self.store(request)
            self.after(request)
        except Answer as answer:
            return answer
        return Answer()

    def totals(self, label="cgroup"):
        """{a value of the label: {stack: nanoseconds}}, as a query would give."""
        found = defaultdict(Counter)
        with self.lock:
            for (series, _), stacks in self.stored.items():
                found[dict(series).get(label)].update(stacks)
        return found

    def labels(self):
        return {dict(series)["cgroup"]: dict(series) for series in self.series}

    def read_with_go(self):
        """{function: own nanoseconds} in the distinct requests, by a reader other than ours."""
        bodies = [body for _, body in {(each.target, each.body) for each in self.requests}]
        paths = [Path(f"body-{index}.pb.gz") for index in range(len(bodies))]
        for path, body in zip(paths, bodies):
            path.write_bytes(body)
        result = run(need("go"), "tool", "pprof", "-top", "-nodefraction=0", "-nodecount=0",
                     "-symbolize=none", "-unit=ns", *paths)
        assert "Type: cpu" in result.stdout and not re.search("body-|out of", result.stderr)
        rows = re.findall(r"^ *([1-9]\d*)ns +(?:\S+ +){4}(.*)$", result.stdout, re.M)
        return {name: int(weight) for weight, name in rows}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            answer = self.server.pyroscope.ingest(
                Request(self.path, self.headers, body, self.client_address))
        except Exception as fault:
            self.server.faults.append(fault)
            answer = error(400, repr(fault), "invalid_argument")
        if not answer.status:
            self.close_connection = True
            return
        self.send_response(answer.status)
        for name, value in {"Content-Length": len(answer.body.encode()), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(answer.body.encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size, tls = 128, None

    def finish_request(self, connection, address):
        with suppress(OSError), (
                self.tls.wrap_socket(connection, True) if self.tls else connection) as stream:
            super().finish_request(stream, address)


@contextmanager
def serving(certificate=None, clients=None):
    """With TLS if there is a file with a `certificate` and its key. It trusts only `clients`."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.pyroscope, server.faults = Pyroscope(), []
        if certificate:
            server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            server.tls.load_cert_chain(certificate)
        if clients:
            server.tls.verify_mode = ssl.CERT_REQUIRED
            server.tls.load_verify_locations(clients)
        server.pyroscope.url = f"http{'s' if certificate else ''}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server.pyroscope
        finally:
            server.shutdown()
        assert not server.faults
