"""In Chromium: no verdict is stored that the reviewer did not mean, and no note is lost."""

from playwright.sync_api import expect

from tests.review.nights import FILLER_COUNT
from tests.review.support import get_listed_ids, get_selected_id, send_keys, wait_until_idle
from tests.shop import LONG_ID
from tests.support import query_rows


def get_verdicts(output, columns="verdict, reviewer, note"):
    return query_rows(output.root, f"SELECT {columns} FROM latest_verdicts ORDER BY sequence")


def type_ahead(page, server, text):
    """Type all of `text` before the server answers the first key."""
    wait_until_idle(page)
    server.is_paused = True
    page.keyboard.type(text)
    server.is_paused = False
    wait_until_idle(page)


def test_keys_typed_ahead_decide_only_the_hit_on_screen(open_page, server, output):
    page = open_page()
    hit_ids = get_listed_ids(page)

    type_ahead(page, server, "cndecided cud\n")
    expect(page.locator("#note")).to_have_value("decided cud")
    assert get_selected_id(page) == hit_ids[1]
    type_ahead(page, server, "jjndcd\nd")
    expect(page.locator("#note")).to_have_value("dcd")
    assert get_selected_id(page) == hit_ids[3]
    type_ahead(page, server, "kk")
    type_ahead(page, server, "dd")

    assert get_verdicts(output, "verdict, note") == [
        ("confirmed", ""),
        ("dismissed", "decided cud"),
    ]


def test_a_double_press_or_double_click_decides_one_hit_on_a_fast_server(open_page, output):
    page = open_page()
    hit_ids = get_listed_ids(page)
    wait_until_idle(page)
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    page.keyboard.press("c")
    expect(page.locator("#hit")).to_have_attribute("data-id", hit_ids[1])
    page.keyboard.press("c")
    expect(page.locator("#toast")).to_contain_text("Too early")
    page.clock.resume()
    wait_until_idle(page)

    page.locator("[data-verdict=dismissed]").click()
    wait_until_idle(page)
    page.mouse.down(click_count=2)  # the second half of a slow double click
    page.mouse.up(click_count=2)
    page.keyboard.type("cndcd")
    wait_until_idle(page)

    expect(page.locator("#note")).to_have_value("dcd")
    assert get_verdicts(output, "verdict") == [("confirmed",), ("dismissed",), ("confirmed",)]


def test_a_note_begun_after_the_last_hit_triggers_no_shortcut(open_page, server, output):
    page = open_page(path="/?search=tea")
    type_ahead(page, server, "cn")
    type_ahead(page, server, "uuu")
    assert len(get_verdicts(output)) == 1


def test_an_input_method_triggers_no_shortcut(open_page, output):
    page = open_page()
    wait_until_idle(page)
    session = page.context.new_cdp_session(page)

    def send_composing_key(key, code):
        event = {"type": "rawKeyDown", "key": key, "code": code, "windowsVirtualKeyCode": 229}
        session.send("Input.dispatchKeyEvent", event)

    send_composing_key("Process", "KeyC")
    send_composing_key("d", "KeyD")
    send_keys(page, "n")
    session.send("Input.imeSetComposition", {"text": "cd", "selectionStart": 2, "selectionEnd": 2})
    session.send("Input.insertText", {"text": "错的"})
    send_composing_key("Enter", "Enter")
    send_composing_key("Escape", "Escape")
    page.keyboard.type("cd")

    expect(page.locator("#note")).to_have_value("错的cd")
    assert get_verdicts(output) == []


def test_shortcut_keys_never_become_the_name(open_page, output):
    page = open_page(reviewer=None)
    send_keys(page, "c", "d", "c")
    expect(page.locator("#toast")).to_contain_text("Enter your name")
    page.locator("#reviewer").click()
    expect(page.locator("#name-dialog input")).to_have_value("")
    page.keyboard.type("cdu-reviewer\n")
    expect(page.locator("#reviewer")).to_have_text("cdu-reviewer")
    send_keys(page, "c")
    assert get_verdicts(output) == [("confirmed", "cdu-reviewer", "")]


def test_a_colleagues_verdict_is_shown_asked_about_and_restored(open_page, server, output):
    first, second = open_page("A", "/?category=medical_claim"), open_page("B")
    server.delay = 0.2
    send_keys(first, "c", "n", *"why", "Enter", "c")
    original = get_verdicts(output, "verdict, reviewer, note, decided_at")

    send_keys(second, "n", *"mine", "Enter", "d")
    expect(second.locator("#toast")).to_contain_text("Yours was not saved")
    expect(second.locator("#note")).to_have_value("mine")
    second.keyboard.press("d")
    expect(second.locator("#overrule-dialog")).to_contain_text("Confirmed A")
    second.keyboard.type("n a cud\n")
    second.keyboard.press("Escape")
    wait_until_idle(second)
    assert get_verdicts(output, "verdict, reviewer, note, decided_at") == original

    second.keyboard.press("d")
    second.get_by_role("button", name="Overrule").click()
    wait_until_idle(second)
    assert get_verdicts(output)[-1] == ("dismissed", "B", "mine")
    send_keys(second, "u")
    expect(second.locator("#note")).to_have_value("mine")
    assert sorted(get_verdicts(output, "verdict, reviewer, note, decided_at")) == original


def test_moving_onto_a_hit_that_was_just_decided_shows_the_verdict(open_page, output):
    first, second = open_page("A"), open_page("B")
    send_keys(first, "j", "c")
    send_keys(second, "j")
    expect(second.locator("#verdict")).to_contain_text("Confirmed A")
    expect(second.locator(".hit[aria-current=true] .tag")).to_have_text("Confirmed")
    second.keyboard.press("d")
    expect(second.locator("#overrule-dialog")).to_be_visible()
    assert get_verdicts(output) == [("confirmed", "A", "")]


def test_a_bulk_verdict_shows_what_it_covers_and_is_undone_in_one_step(open_page, output):
    page = open_page(path="/?seller=s5")
    send_keys(page, "d")
    page.keyboard.press("s")
    dialog = page.locator("#bulk-dialog")
    expect(dialog.locator("tr")).to_have_count(FILLER_COUNT - 1)
    expect(dialog).to_contain_text("left unchanged: 1")
    dialog.get_by_label("Why").fill("same claim")
    dialog.get_by_role("button", name=f"Confirm {FILLER_COUNT - 1}").dblclick()
    wait_until_idle(page)
    assert get_verdicts(output)[1:] == [("confirmed", "reviewer-1", "same claim")] * (
        FILLER_COUNT - 1
    )
    page.reload()
    send_keys(page, "u")
    assert get_verdicts(output, "verdict") == [("dismissed",)]

    page.goto(f"/?search={LONG_ID}&category=medical_claim")
    wait_until_idle(page)
    page.keyboard.press("l")
    expect(dialog.locator("mark")).to_have_text(["消炎", "全网最低"])
    dialog.get_by_role("button", name="Dismiss 2").click()
    wait_until_idle(page)
    assert get_verdicts(output, "verdict") == [("dismissed",)] * 3
