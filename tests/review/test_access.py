import os
import socket
import subprocess
from urllib.parse import quote

import httpx
import pytest

from mser_ocr.errors import UserError
from mser_ocr.review.access import TOKEN_VARIABLE, resolve_token
from mser_ocr.review.server import open_listener
from tests.review.support import find_hit_ids, open_client, post_verdict
from tests.support import BIN, query_rows

TOKEN = "a-token-for-this-test"


def test_every_address_but_loopback_gets_a_token():
    for address in ("127.0.0.1", "127.8.8.8", "::1"):
        assert resolve_token(address, None) is None
        assert resolve_token(address, TOKEN) == TOKEN
    tokens = {resolve_token(address, "") for address in ("0.0.0.0", "::", "192.0.2.1")}
    assert len(tokens) == 3 and all(len(token) >= 32 for token in tokens)
    with pytest.raises(UserError, match=TOKEN_VARIABLE):
        resolve_token("0.0.0.0", "short")


def test_nothing_is_read_or_stored_without_the_token(output):
    [hit_id] = find_hit_ids(open_client(output), search="tea")
    client = open_client(output, token=TOKEN)
    for url in ("/", "/?token=错", "/export.xlsx", "/report.html", f"/hits/{hit_id}/evidence"):
        assert client.get(url).status_code == 401, url
    assert post_verdict(client, [hit_id]).status_code == 401
    assert query_rows(output.root, "FROM verdicts") == []

    response = client.get("/", params={"token": TOKEN, "search": "tea"})

    assert str(response.url) == "http://127.0.0.1/?search=tea"
    assert "HttpOnly" in response.history[0].headers["set-cookie"]
    assert post_verdict(client, [hit_id]).is_success


def test_other_sites_can_neither_read_nor_decide(output):
    client = open_client(output)
    hit_ids = find_hit_ids(client)[:1]
    cross_site = {"Sec-Fetch-Site": "cross-site"}
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 403
    assert client.get(f"/hits/{hit_ids[0]}/image", headers=cross_site).status_code == 403
    assert post_verdict(client, hit_ids, headers=cross_site).status_code == 403
    assert post_verdict(client, hit_ids, headers={"X-Requested-With": ""}).status_code == 403
    assert query_rows(output.root, "FROM verdicts") == []

    followed_link = client.get("/", headers=cross_site | {"Sec-Fetch-Mode": "navigate"})
    assert followed_link.is_success
    assert "frame-ancestors 'none'" in followed_link.headers["content-security-policy"]


def test_the_command_takes_a_token_and_the_reviewer_from_a_proxy(output):
    command = [BIN / "mser-ocr", "review", output.root, "--port=0", "--reviewer-header=X-User"]
    environment = os.environ | {TOKEN_VARIABLE: TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert TOKEN not in url
            client = httpx.Client(base_url=url, trust_env=False, timeout=60)
            assert client.get("/").status_code == 401
            client.headers["Authorization"] = f"Bearer {TOKEN}"
            first, second = ([hit_id] for hit_id in find_hit_ids(client, category="medical_claim"))
            assert post_verdict(client, first).status_code == 403
            post_verdict(client, first, headers={"X-User": "审核员".encode()}).raise_for_status()
            post_verdict(client, second, headers={"X-User": quote("审核员")}).raise_for_status()
        finally:
            process.terminate()
    assert query_rows(output.root, "SELECT reviewer FROM verdicts") == [("审核员",)] * 2


def test_a_port_in_use_is_explained():
    with (
        socket.create_server(("127.0.0.1", 0)) as used,
        pytest.raises(UserError, match="try another --port"),
    ):
        open_listener("127.0.0.1", used.getsockname()[1])
