"""A small provider that demands all that a strict one does, and can be told to answer wrongly."""

import base64
import json
import secrets
import threading
import time
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth.models import User

from tests.support.desk import Person
from tests.support.oidc import CLIENT_ID, CLIENT_SECRET

CALLBACK = "http://testserver/admin/login/provider/callback/"


@cache
def key(name):
    return rsa.generate_private_key(65537, 2048)


class Simulator(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.metadata = {
            "issuer": self.issuer,
            "id_token_signing_alg_values_supported": ["RS256"],
            "token_endpoint_auth_methods_supported": ["client_secret_basic"],
            "jwks_uri": f"{self.issuer}/keys",
        } | {f"{name}_endpoint": f"{self.issuer}/{name}" for name in ("authorization", "token", "userinfo")}
        self.codes, self.access = {}, {}
        # The ways to go wrong.
        self.sign = lambda claims: jwt.encode(claims, key("published"), "RS256", {"kid": "1"})
        self.edit_answer = lambda answer: answer
        self.canned = {}  # by path: a status and a body
        self.delay = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A client that has timed out is gone before its answer."""

    def authorize(self, client, subject, *, next="/admin/", userinfo=None, error=None, **claims):
        """Leave the desk, log in here, and return the address that the browser is sent back to."""
        leaving = client.get("/admin/login/provider/", {"next": next})
        assert leaving.url.startswith(self.metadata["authorization_endpoint"] + "?")
        asked = dict(parse_qsl(urlsplit(leaving.url).query))
        needed = {"client_id": CLIENT_ID, "response_type": "code", "code_challenge_method": "S256"}
        assert asked.items() >= (needed | {"redirect_uri": CALLBACK}).items()
        assert "openid" in asked["scope"].split()
        now, code = int(time.time()), secrets.token_urlsafe()
        usual = {"iss": self.issuer, "aud": CLIENT_ID, "sub": subject, "iat": now, "exp": now + 300}
        said = usual | {"nonce": asked["nonce"]} | claims
        self.codes[code] = (asked["code_challenge"], said, {"sub": subject} | (userinfo or {}))
        return f"{CALLBACK}?{urlencode({'state': asked['state']} | ({'error': error} if error else {'code': code}))}"

    def sign_in(self, client, subject, **claims):
        return client.get(self.authorize(client, subject, **claims))

    def signed_in(self, subject, **claims):
        client = Person()
        assert self.sign_in(client, subject, **claims).status_code == 302
        client.user = User.objects.get(pk=client.session["_auth_user_id"])
        return client

    def answer(self, path, headers, form):
        time.sleep(self.delay)
        if path in self.canned:
            return self.canned[path]
        if path == "/.well-known/openid-configuration":
            return 200, self.metadata
        if path == "/keys":
            public = jwt.algorithms.RSAAlgorithm.to_jwk(key("published").public_key(), as_dict=True)
            return 200, {"keys": [public | {"kid": "1"}]}
        if path == "/token":
            return self._token(headers, form)
        if path == "/userinfo" and (claims := self.access.get(headers.get("Authorization"))):
            return 200, claims
        return 404, {}

    def _token(self, headers, form):
        if "client_secret_basic" in self.metadata["token_endpoint_auth_methods_supported"]:
            given = base64.b64decode(headers.get("Authorization", "").removeprefix("Basic ")).decode()
        else:
            given = f"{form.get('client_id')}:{form.get('client_secret')}"
        if given != f"{CLIENT_ID}:{CLIENT_SECRET}":
            return 401, {"error": "invalid_client"}
        challenge, claims, userinfo = self.codes.pop(form.get("code"), (None, None, None))
        proof = base64.urlsafe_b64encode(sha256(form.get("code_verifier", "").encode()).digest()).rstrip(b"=").decode()
        if (proof, form.get("redirect_uri"), form.get("grant_type")) != (challenge, CALLBACK, "authorization_code"):
            return 400, {"error": "invalid_grant"}
        self.access[f"Bearer {(token := secrets.token_urlsafe())}"] = userinfo
        signed = self.sign({name: value for name, value in claims.items() if value is not None})
        return 200, self.edit_answer({"access_token": token, "token_type": "Bearer", "id_token": signed})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()))
        status, body = self.server.answer(self.path, self.headers, form)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
