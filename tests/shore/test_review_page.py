"""The review page in Chromium. Every wait is for a condition, and the page's own clock is moved by the tests."""

import threading

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from guard1.logbook.label_set import read_labels
from guard1.records import Box
from guard1.shore.review.server import listen
from guard1.shore.review.session import open_session
from tests.shore.folders import box_of, shot, table_of, write_folder

LONG_NAME = "<b>Bolinopsis infundibulum, the lobate adult"
# Only a failing test waits this long.
PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def folder(tmp_path):
    """Each frame has a counted animal and a reject."""
    return write_folder(tmp_path / "log", [shot(10 * index, "jelly", rejected=1) for index in range(40)])


@pytest.fixture
def serve(folder):
    running = []

    def start():
        server = listen(open_session(folder, names={LONG_NAME: True}), 0)
        assert server.socket.getsockname()[0] == "127.0.0.1"
        running.append((server, threading.Thread(target=server.serve_forever, args=(0.02,))))
        running[-1][1].start()
        return f"http://127.0.0.1:{server.port}/"

    yield start
    for server, thread in running:
        server.shutdown()
        thread.join()


@pytest.fixture
def visit(serve, page):
    def go(tab, estimates=False):
        page.set_default_timeout(PATIENCE_MS)
        page.clock.install()
        page.set_viewport_size({"width": 1366, "height": 768})
        if not estimates:
            page.route("**/api/outlook", lambda route: route.abort())
        page.goto(f"{serve()}#{tab}")
        settle(page)

    return go


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#notice")).not_to_have_text("Loading…")
    page.evaluate("Promise.allSettled([...document.querySelectorAll('.tile img')].map((image) => image.decode()))")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        if key in ("Enter", "p", "s"):
            settle(page)


def finish(page):
    page.clock.fast_forward(1100)
    expect(page.locator("#finish")).to_be_enabled()
    press(page, "Enter")


def saved(page, folder):
    """The labels on the disk, once the page says that they are there."""
    expect(page.locator("#saving")).to_have_text("Saved")
    return {(sha, box): it.label for sha, boxes in read_labels(folder).boxes.items() for box, it in boxes.items()}


def tiles(page):
    """The picture and the box of each."""
    addresses = [address.split("/") for address in page.evaluate("[...grid.children].map((it) => it.firstChild.src)")]
    return [(sha256, Box(*map(int, box.split(",")))) for *_, sha256, box in addresses]


def drag(page, start, end):
    """In pixels of the frame, which is 160 wide."""
    world = page.locator("#world").bounding_box()
    start, end = (
        (world["x"] + x * world["width"] / 160, world["y"] + y * world["width"] / 160) for x, y in (start, end)
    )
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end)
    page.mouse.up()


def test_labelling_by_keyboard_corrects_the_counts(folder, visit, page):
    visit("", estimates=True)
    expect(page.locator("#gain")).to_contain_text("10 more whole frames and 30 more random crops")
    for _ in range(10):
        press(page, "1")
        finish(page)
    page.click("text=Crops help most now")
    expect(page.locator(".tile")).to_have_count(12)
    settle(page)
    press(page, "Enter")
    expect(page.locator("#message")).to_contain_text("Label every crop")
    for _ in range(2):
        press(page, *("1" if box == box_of(1) else "0" for _, box in tiles(page)), "Enter")
    whole = table_of(folder, "deployment").iloc[0]
    assert whole["corrected_per_frame"] == pytest.approx(1, rel=0.06)
    expect(page.locator("#estimate")).to_contain_text(f"{whole['corrected_per_m3']:.3g} per m³ (95% interval")
    expect(page.locator("#gain")).to_contain_text("36 more crops would make that about ±")


def test_a_crop_is_shown_large_and_in_colour_and_zooms_into_the_original(folder, visit, page):
    image = np.full((1800, 2400, 3), (20, 40, 160), np.uint8)
    for path in (folder / "images").iterdir():
        path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
    visit("random")
    assert page.locator(".box").bounding_box()["width"] > 150
    for selector in (".tile img", "#detail"):
        jpeg = page.request.get(page.locator(selector).first.evaluate("(image) => image.src")).body()
        assert cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[0, 0] == pytest.approx(image[0, 0], abs=3)
    # The working picture is half the size, so this has one pixel for each of the original's.
    width_px = int(page.locator("#detail").get_attribute("src").split(",")[2])
    assert page.evaluate("detail.naturalWidth") == width_px < 100
    press(page, "f")
    expect(page.locator("#whole")).to_be_visible()
    whole_width = page.locator("#world").bounding_box()["width"]
    press(page, "+")
    assert page.locator("#world").bounding_box()["width"] == pytest.approx(1.5 * whole_width, abs=1)


def test_any_box_can_be_moved_resized_and_removed_even_after_a_reload(folder, visit, page):
    visit("frames")
    ((picture, counted),) = tiles(page)
    drag(page, (120, 90), (80, 60))
    drag(page, (10, 100), (30, 115))
    assert saved(page, folder) == {(picture, Box(80, 60, 40, 30)): "jelly", (picture, Box(10, 100, 20, 15)): "jelly"}
    page.reload()
    settle(page)
    press(page, "Delete")
    drag(page, (20, 105), (20, 105))
    press(page, "Delete")
    drag(page, (100, 70), (110, 60))
    page.locator(".current .handle").hover()
    drag(page, (130.5, 80.5), (150, 100))
    press(page, "2")
    assert saved(page, folder) == {(picture, counted): "other", (picture, Box(90, 50, 60, 50)): LONG_NAME}
    press(page, "z", "z")
    assert saved(page, folder) == {(picture, counted): "other", (picture, Box(90, 50, 40, 30)): "jelly"}


def test_only_a_deliberate_finish_counts_as_a_search(folder, visit, page):
    def searches():
        saved(page, folder)
        return [search.outcome for search in read_labels(folder).searches.values()]

    visit("frames")
    drag(page, (120, 90), (80, 60))
    finish(page)
    expect(page.locator("#message")).to_contain_text("each pink box")
    assert searches() == []
    press(page, "r")
    assert searches() == []
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 3600)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_have_text("1 done, 39 on offer")
    page.clock.run_for(10)
    settle(page)
    expect(page.locator("#finish")).to_be_disabled()
    press(page, "1", "Enter")
    expect(page.locator("#message")).to_contain_text("Look at the whole frame")
    page.clock.resume()
    # Only a frame that has been shown can be skipped.
    expect(page.locator("#finish")).to_be_enabled()
    press(page, "s")
    assert searches() == ["searched", "skipped"]


def test_a_frame_that_cannot_be_shown_is_explained_and_is_never_searched(folder, visit, page):
    (folder / "images/0.png").unlink()
    for path in (folder / "images").iterdir():
        path.write_bytes(b"no image")
    visit("frames")
    expect(page.locator("#missing")).to_contain_text("images/0.png")
    expect(page.locator("#notice")).to_contain_text("cannot be read")
    page.clock.fast_forward(5000)
    press(page, "r", "Enter")
    expect(page.locator("#finish")).to_be_disabled()
    first = page.inner_text("#caption")
    press(page, "s")
    expect(page.locator("#caption")).not_to_have_text(first)
    expect(page.locator("#missing")).to_contain_text("2 images")
    assert read_labels(folder).pictures() == []


def test_a_key_past_the_end_of_a_page_changes_nothing(folder, visit, page):
    visit("random")
    press(page, *"1" * 12, "0")
    expect(page.locator("#message")).to_contain_text("All have a label")
    assert saved(page, folder) == dict.fromkeys(tiles(page), "jelly")


@pytest.mark.parametrize("failure", ["refused connection", "hung server", "full disk"])
def test_a_failed_save_is_said_and_no_label_is_lost_or_shifted(folder, visit, page, failure):
    visit("random")
    press(page, "u")
    saved(page, folder)
    failures = {
        "refused connection": lambda route: route.abort(),
        "hung server": lambda route: None,
        "full disk": lambda route: route.fulfill(status=503, body="No space left on device."),
    }
    page.route("**/api/changes", failures[failure])
    press(page, "1", "0", "2")
    expect(page.locator("#saving")).not_to_have_text("Saved")
    page.clock.fast_forward(6000)
    expect(page.locator("#saving")).to_contain_text("Not saved yet: 3 changes")
    page.unroute("**/api/changes")
    assert saved(page, folder) == dict(zip(tiles(page), ["unsure", "jelly", "other", LONG_NAME], strict=False))


def test_a_second_window_does_not_erase_the_first_ones_work(folder, visit, page):
    visit("frames")
    with page.context.new_page() as second:
        second.goto(page.url)
        settle(second)
        press(page, "1")
        drag(page, (120, 90), (80, 60))
        saved(page, folder)
        drag(second, (10, 100), (30, 115))
        assert len(saved(second, folder)) == 3
        press(second, "r")
        expect(second.locator("#saving")).to_contain_text("Another window")
        expect(second.locator(".tile span")).to_have_text(["jelly"] * 3)
    assert list(saved(page, folder).values()) == ["jelly"] * 3


def test_undo_crosses_pages_and_a_reload_keeps_the_place(folder, visit, page):
    visit("frames")
    page.focus("text=Random sample")
    press(page, "Space")
    expect(page.locator(".tile")).to_have_count(12)
    settle(page)
    first = tiles(page)
    page.focus("text=Random sample")
    press(page, "2", "u", "r", "Enter")
    expect(page.locator("#progress")).to_have_text("12 done, 68 on offer")
    assert set(tiles(page)).isdisjoint(first)
    press(page, "1", "z", "z")
    assert saved(page, folder) == {first[0]: LONG_NAME, first[1]: "unsure"}
    page.reload()
    settle(page)
    press(page, "p")
    page.reload()
    expect(page.locator(".tile span")).to_have_text([LONG_NAME, "unsure"])
    name, tile = (page.locator(selector).first for selector in (".tile span", ".tile"))
    assert name.evaluate("(it) => it.scrollWidth <= it.clientWidth")
    assert name.bounding_box()["y"] >= tile.bounding_box()["y"]


def test_a_new_name_is_typed_and_given_to_many_crops_at_once(folder, visit, page):
    visit("groups")
    press(page, "n")
    page.keyboard.type("Jelly")
    page.check("text=No, never count it")
    page.click("text=Add")
    expect(page.locator("#name-error")).to_contain_text("'jelly' is already in use")
    page.fill("#name", "small fish 1")
    page.click("text=Add")
    expect(page.locator("#keys")).to_contain_text("3small fish 1 (not counted)")
    page.locator(".tile").nth(3).click(modifiers=["Shift"])
    press(page, "3", "a")
    page.locator(".tile").nth(4).click()
    press(page, "3")
    shown = tiles(page)
    assert saved(page, folder) == dict.fromkeys(shown[:4] + shown[5:], "small fish 1")
    labels = read_labels(folder)
    assert (labels.gelatinous["small fish 1"], labels.sampled) == (False, set())
