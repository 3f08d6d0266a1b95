"""A stand-in for Prolific. Every request and reply is held to Prolific's OpenAPI description."""

import functools
import re
import threading
import time
from contextlib import contextmanager
from decimal import Decimal

import jwt
import yaml
from cryptography.hazmat.primitives.asymmetric import rsa
from jsonschema import Draft202012Validator
from werkzeug.exceptions import HTTPException, abort
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

TOKEN, STUDY = "the-secret-api-token", "c" * 24
NOW = "2027-01-01T10:00:00Z"


@functools.cache
def description(path):
    return yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


@functools.cache
def signing_key(name):
    return rsa.generate_private_key(65537, 2048)


def signed(ids, address, key="prolific", **changes):
    claims = {"iss": "https://www.prolific.com", "iat": int(time.time()), "aud": address}
    claims |= {"exp": claims["iat"] + 120, "sub": ids["SESSION_ID"]}
    claims |= {"prolific": ids | {"workspace_id": "w1"}} | changes
    return ids | {"prolific_token": jwt.encode(claims, signing_key(key), "RS256", {"kid": "k1"})}


class StandIn:
    def __init__(self, shared):
        self.spec = description(shared / "prolific" / "openapi.yml")
        self.header = (shared / "prolific" / "demographics-header.csv").read_text().strip()
        self.study, self.submissions, self.orders, self.demographics = None, {}, {}, []
        self.violations, self.calls = [], []
        self.links = "exact"  # Or "none", "one too many", or another address.
        self.faults = {}  # For a route's name, what goes wrong the next times that it is called.
        self.currency, self.bonus_lag = "USD", False  # The currency is the workspace's.
        self.screened = {}  # For a filter's id, its column of the demographics and everyone's cell.

    def add(self, ids, status="AWAITING REVIEW"):
        self.submissions[ids["SESSION_ID"]] = {
            **{"id": ids["SESSION_ID"], "participant_id": ids["PROLIFIC_PID"], "status": status},
            **{"started_at": NOW, "has_siblings": False, "study_code": "NOCODE", "bonuses": []},
        }

    @contextmanager
    def running(self):
        server = make_server("127.0.0.1", 0, Request.application(self._serve), threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.url = f"http://127.0.0.1:{server.port}"
        try:
            yield self
        finally:
            server.shutdown()
            server.server_close()
        assert self.violations == []

    def _serve(self, request):
        for (method, template), route in self._routes().items():
            found = re.fullmatch(template.replace("{id}", r"(\w+)"), request.path)
            if found and method == request.method.lower():
                return self._checked(request, self.spec["paths"][template][method], route, found)
        self.violations.append(f"{request.method} {request.path}")
        return Response(status=404)

    def _checked(self, request, operation, route, found):
        self.calls.append(route.__name__)
        parameters = operation.get("parameters", [])
        if any(p["name"] == "Authorization" for p in parameters):  # noqa: SIM102
            if request.headers.get("Authorization") != f"Token {TOKEN}":
                return Response(status=401)
        query = {p["name"]: p for p in parameters if p["in"] == "query"}
        required = {name for name, p in query.items() if p.get("required")}
        if not required <= request.args.keys() <= query.keys():
            self.violations.append(request.full_path)
        if "ordering" in request.args:
            self._validate(request.args["ordering"], query["ordering"]["schema"])
        if body := operation.get("requestBody"):
            schema = body["content"]["application/json"]["schema"]
            self._validate(request.json, schema, closed=True)
        fault = (self.faults.get(route.__name__) or [None]).pop(0)
        if isinstance(fault, int):
            return Response(status=fault, headers={"Retry-After": "1"} if fault == 429 else {})
        try:
            reply = route(request, *found.groups())
        except HTTPException as error:
            return error
        if fault == "lost reply":
            return Response(status=504)
        if isinstance(reply, Response):
            return reply
        status, described = next(
            (int(s), r) for s, r in operation["responses"].items() if s[0] == "2"
        )
        self._validate(reply, described["content"]["application/json"]["schema"])
        return Response(Request.json_module.dumps(reply), status, mimetype="application/json")

    def _validate(self, value, schema, closed=False):
        whole = schema | {"components": self.spec["components"]}
        whole |= {"unevaluatedProperties": False} if closed else {}
        self.violations += [e.message for e in Draft202012Validator(whole).iter_errors(value)]

    def _routes(self):
        return {
            ("get", "/.well-known/study/jwks.json"): self.keys,
            ("post", "/api/v1/studies/"): self.create,
            ("get", "/api/v1/studies/{id}/"): self.show,
            ("delete", "/api/v1/studies/{id}/"): self.delete,
            ("get", "/api/v1/studies/{id}/cost/"): self.costs,
            ("post", "/api/v1/studies/{id}/transition/"): self.transition,
            ("post", "/api/v1/studies/{id}/demographic-export/"): self.export,
            ("post", "/api/v1/study-cost-calculator/"): self.cost,
            ("get", "/api/v1/submissions/"): self.page,
            ("post", "/api/v1/submissions/bulk-approve/"): self.approve,
            ("post", "/api/v1/submissions/bonus-payments/"): self.order,
            ("get", "/api/v1/submissions/{id}/"): self.submission,
            ("post", "/api/v1/bulk-bonus-payments/{id}/pay/"): self.pay,
        }

    def keys(self, request):
        key = jwt.algorithms.RSAAlgorithm.to_jwk(signing_key("prolific").public_key(), as_dict=True)
        return {"keys": [key | {"kid": "k1", "alg": "RS256", "use": "sig"}]}

    def costs(self, request, key):
        none = {"amount": 0, "currency": self.currency}
        return {
            name: dict.fromkeys(("rewards", "fees", "tax"), none) for name in ("rewards", "bonuses")
        }

    def delete(self, request, key):
        if self.study["status"] != "UNPUBLISHED":
            abort(400)
        self.study = None
        return Response(status=200)

    def create(self, request):
        self.study = request.json | {"id": STUDY, "status": "UNPUBLISHED"}
        return self.study

    def show(self, request, key):
        return self.study if key == STUDY else abort(404)

    def transition(self, request, key):
        self.study["status"] = {"PUBLISH": "ACTIVE"}[request.json["action"]]
        return self.study

    def cost(self, request):
        return {
            "total_cost": request.json["reward"] * request.json["total_available_places"] * 4 / 3
        }

    def export(self, request, key):
        """It has a screener's column only if it is sent that filter."""
        asked = [self.screened[each["filter_id"]] for each in request.json["filters"]]
        rows = [",".join([*(cell for _, cell in asked), row]) for row in self.demographics]
        header = ",".join([*(name for name, _ in asked), self.header])
        return Response("\n".join([header, *rows]), mimetype="text/csv")

    def page(self, request):
        number, rows = request.args.get("page", 1, type=int), list(self.submissions.values())
        if not (shown := rows[20 * (number - 1) : 20 * number]) and number > 1:
            abort(404)
        root = self.links if self.links.startswith("http") else self.url
        following = f"{root}{request.path}?study={request.args['study']}&page={number + 1}"
        more = 20 * number < len(rows) or self.links == "one too many"
        links = {"_links": {"next": {"href": following if more else None}}}
        return {"results": shown} | ({} if self.links == "none" else links)

    def submission(self, request, key):
        own = self.submissions[key]
        return own | {"study_id": STUDY, "bonus_payments": [] if self.bonus_lag else own["bonuses"]}

    def approve(self, request):
        for key in request.json["submission_ids"]:
            if self.submissions[key]["status"] == "AWAITING REVIEW":
                self.submissions[key]["status"] = "APPROVED"
        return "The request to bulk approve has been made successfully."

    def order(self, request):
        lines = [line.split(",") for line in request.json["csv_bonuses"].splitlines()]
        key = f"order{len(self.orders)}"
        self.orders[key] = {submission: int(Decimal(amount) * 100) for submission, amount in lines}
        return {"id": key, "total_amount": sum(self.orders[key].values()) * 4 / 3}

    def pay(self, request, key):
        for submission, cents in self.orders[key].items():
            self.submissions[submission]["bonuses"].append(cents)
        return "The request to pay has been made successfully."
