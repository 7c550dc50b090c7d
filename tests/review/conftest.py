"""Three audited nights, built once. Each test gets a copy at the path that the tables name."""

import os
import shutil
import socket
import threading
from asyncio import sleep
from types import SimpleNamespace

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from mser_ocr.review.access import AccessPolicy
from mser_ocr.review.server import create_app
from mser_ocr.tables.output import Output
from tests.image_host import serve_images
from tests.review.nights import run_first_night, run_later_nights
from tests.review.support import open_service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def image_host():
    with serve_images() as host:
        yield host


@pytest.fixture(scope="session")
def saved_nights(tmp_path_factory, cluster, image_host):
    directory = tmp_path_factory.mktemp("nights")
    shop = run_first_night(str(directory / "shop"), cluster, image_host)
    shutil.copytree(directory / "shop", directory / "first")
    run_later_nights(shop)
    (directory / "shop").rename(directory / "third")
    return directory


@pytest.fixture
def restore_night(saved_nights):
    def copy_night(name):
        shutil.copytree(saved_nights / name, saved_nights / "shop", dirs_exist_ok=True)
        return Output.open(str(saved_nights / "shop/out"))

    yield copy_night
    shutil.rmtree(saved_nights / "shop", ignore_errors=True)


@pytest.fixture
def output(restore_night):
    """After the first night, with no verdict."""
    return restore_night("first")


@pytest.fixture
def later_output(restore_night):
    return restore_night("third")


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    if not program:
        assert os.environ.get("CI") != "true", "CI must install chromium"
        pytest.skip("needs `chromium` on PATH: apt-get install chromium fonts-noto-cjk")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.fixture
def server(output):
    """The page on loopback. Requests wait `delay` seconds, and for as long as `is_paused`."""
    app = create_app(open_service(output), AccessPolicy())
    listener = socket.create_server(("127.0.0.1", 0))
    state = SimpleNamespace(
        url=f"http://127.0.0.1:{listener.getsockname()[1]}", delay=0, is_paused=False
    )

    async def serve_after_delay(scope, receive, send):
        await sleep(state.delay)
        while state.is_paused:
            await sleep(0.01)
        await app(scope, receive, send)

    config = uvicorn.Config(serve_after_delay, log_level="warning", lifespan="off")
    instance = uvicorn.Server(config)
    thread = threading.Thread(target=instance.run, args=[[listener]])
    thread.start()
    yield state
    state.is_paused, instance.should_exit = False, True
    thread.join()


@pytest.fixture
def open_page(browser, server):
    """Opens the queue in a new browser profile. Script errors and outside requests fail a test."""
    contexts, errors = [], []

    def open_profile(reviewer="reviewer-1", path="/", **options):
        defaults = {"locale": "en-GB", "viewport": {"width": 1366, "height": 650}}
        contexts.append(browser.new_context(base_url=server.url, **defaults | options))
        if reviewer:
            contexts[-1].add_init_script(f"localStorage.reviewer = '{reviewer}'")
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        allowed = (server.url, "blob:")
        page.on("request", lambda r: r.url.startswith(allowed) or errors.append(r.url))
        page.goto(path)
        return page

    yield open_profile
    for context in contexts:
        context.close()
    assert errors == []
