"""The console in headless Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from berth_testbed.objects import node, pod
from tests.console.conftest import HOSTILE, console_on, finish
from tests.explain.recording import Recording

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=os.geteuid() != 0
        )


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a policy violation or a request to another origin."""
    with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
        problems, requests = [], []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: "Policy" in message.text and problems.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert problems == []
        assert len({url.split("/")[2] for url in requests}) == 1


def first_cell(page, zone):
    canvas = page.locator(".zone canvas").nth(zone)
    return canvas.evaluate("canvas => [...canvas.getContext('2d').getImageData(8, 8, 1, 1).data]")


def test_clicking_a_pending_pod_shows_why_and_leads_to_the_node(page, live):
    page.goto(live.url)
    page.locator(".group", has_text="Insufficient cpu").get_by_role("link", name="default/huge").click()
    answer = page.locator("#answer")
    expect(answer).to_contain_text("n1 is 200m CPU short")
    expect(answer).to_contain_text("remove default/web from n2")
    answer.get_by_role("link", name="n2").first.click()
    expect(answer).to_contain_text("3 of 4")


def test_searching_finds_a_bound_pod(page, live):
    page.goto(live.url)
    page.get_by_role("combobox").fill("WEB")
    expect(page.get_by_role("option").first).to_contain_text("pod on n2")
    page.keyboard.press("Enter")
    expect(page.locator("#answer")).to_contain_text("n2 was the only node that fitted")


def test_hostile_names_and_labels_stay_text(page, live):
    live.report("watcher", waiting_for=HOSTILE).flush()
    page.goto(live.url)
    expect(page.locator("#pipeline")).to_contain_text(HOSTILE)
    zone = page.locator(".zone", has_text=HOSTILE)
    zone.locator("canvas").hover(position={"x": 20, "y": 20})
    expect(page.locator("#tooltip")).to_contain_text(HOSTILE)
    zone.locator("canvas").click(position={"x": 20, "y": 20})
    expect(page.locator("#answer")).to_contain_text(f"team={HOSTILE}")
    page.get_by_role("link", name=f"evil/{HOSTILE}").click()
    expect(page.locator("#answer")).to_contain_text(f"does not match disk={HOSTILE}")
    page.get_by_role("combobox").fill("onerror")
    expect(page.get_by_role("option")).to_have_count(3)
    assert (page.title(), page.locator("img").count(), page.locator("script").count()) == (
        "Berth console",
        1,
        1,
    )


def test_the_page_follows_the_log_while_an_answer_is_awaited(page, live):
    held = []
    page.route("**/api/why*", lambda route: held.append(route))
    page.goto(f"{live.url}#why=huge")
    expect(page.locator("#totals")).to_contain_text("Nodes3")
    live.create(node("n3", zone="c", cpu=1), pod("late", cpu=1, nodeName="n3")).run()
    live.report("binder", lag=1234, read_per_second=56).flush()
    expect(page.locator(".zone", has_text="1 node · 100%")).to_contain_text("c")
    expect(page.locator("#pipeline li", has_text="binder")).to_contain_text("56records in/s0.0out/s1,234lag")
    held[0].continue_()
    expect(page.locator("#answer")).to_contain_text("none of 4 nodes")


def test_an_export_of_5000_nodes(page, tmp_path):
    nodes = [node(f"n{i}", zone="ab"[i % 2]) for i in range(5000)]
    recording = Recording(tmp_path, *nodes, pod("full", cpu=4, nodeName="n1"))
    recording.now -= 86400
    with console_on(finish(recording.run().save())) as url:
        page.goto(url)
        expect(page.locator("#banner")).to_contain_text("it is an export")
        expect(page.locator(".zone").last).to_contain_text("2,500 nodes")
        assert sum(first_cell(page, 0)[:3]) > 600 > 300 > sum(first_cell(page, 1)[:3]) > 0
        assert page.locator("*").count() < 300
        assert len(page.request.get(f"{url}api/state").body()) < 32_000
        page.locator(".zone canvas").last.click(position={"x": 8, "y": 8})
        expect(page.locator("#answer")).to_contain_text("default/full")
    expect(page.locator("#liveness")).to_have_text("Offline")
