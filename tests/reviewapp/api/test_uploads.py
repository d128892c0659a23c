import socket
from itertools import product
from urllib.parse import urlsplit

import httpx2

from config.asgi import build
from counterfoil.limits import MAX_PROOF_FILE_BYTES, MAX_PROOF_REQUEST_BYTES, MAX_REQUEST_BYTES, MB
from tests.support.desk import logged_in, stamp_on
from tests.support.escrow import PNG, Escrow, file
from tests.support.served import serving


def test_a_request_that_is_too_large_is_refused_before_the_rest_of_it_comes(live_gate):
    token = live_gate.token("agent", None)
    paths = ["/api/v1/cases", "/mcp", "/admin/login/", "/healthz", "/nowhere"]
    framings = ["Content-Length: 1000000000\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\nffffff\r\n"]
    with serving(build()) as url:
        for path, framing in product(paths, framings):
            head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n{framing}"
            with socket.create_connection(("127.0.0.1", urlsplit(url).port), 30) as line:
                line.sendall(head.encode() + b"{}" + b" " * (2 * MAX_REQUEST_BYTES))
                assert line.recv(12) == b"HTTP/1.1 413", (path, framing)


def test_a_program_gets_a_problem_and_a_person_plain_words(live_gate):
    with serving(build()) as url, httpx2.Client(base_url=url, trust_env=False) as client:
        assert client.post("/api/v1/cases", content=b" " * MAX_REQUEST_BYTES).status_code == 401
        assert client.post("/api/v1/cases", content=b" " * (MAX_REQUEST_BYTES + 1)).json()["code"] == "too_large"
        assert "smaller file" in client.post("/admin/login/", files={"file": b" " * MAX_REQUEST_BYTES}).text


def test_a_photo_is_taken_as_proof_and_a_larger_file_is_refused_without_using_up_the_proof(live_gate):
    escrow = Escrow(live_gate).funded(proof={"file": {"types": ["image/png"]}})
    headers = {"Authorization": f"Bearer {live_gate.token('host', None)}"}
    with serving(build()) as url, httpx2.Client(base_url=url, trust_env=False, headers=headers, timeout=60) as client:
        route = f"/api/v1/executions/{escrow.id}/proof"
        assert client.post(route, content=b" " * (MAX_PROOF_REQUEST_BYTES + 1)).status_code == 413
        for body in (file(bytes(MAX_PROOF_FILE_BYTES + 1)), file(PNG) | {"data": {"a": " " * MAX_REQUEST_BYTES}}):
            assert client.post(route, json=body).json()["code"] == "too_large"
        assert client.post(route, json=file(PNG + bytes(20 * MB)), headers={"Idempotency-Key": "1"}).status_code == 200
    assert escrow.work() == "paid"


def test_the_desk_keeps_the_text_beside_a_file_that_is_too_large_to_receive(live_gate):
    escrow, desk = Escrow(live_gate).funded(), logged_in(live_gate, "operator")
    page = desk.get(f"/admin/cases/execution/{escrow.id}/change/")
    cookies = {name: cookie.value for name, cookie in desk.cookies.items()}
    form = stamp_on(page) | {"csrfmiddlewaretoken": cookies["csrftoken"], "text": "By the door.", "confirmed": "on"}
    with serving(build()) as url, httpx2.Client(base_url=url, trust_env=False, cookies=cookies, timeout=60) as client:
        for size in (MAX_PROOF_FILE_BYTES + 1, MAX_PROOF_REQUEST_BYTES + 1):
            route = f"/admin/in/default/cases/execution/{escrow.id}/proof/"
            answer = client.post(route, data=form, files={"file": ("a.txt", b"a" * size)}).text
            assert "That file is over the 25.0" in answer
            assert "By the door.</textarea>" in answer
    assert escrow.work() == "awaiting_proof"
