import csv
import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.browser import CHROMIUM, chromium, open_map, pixel_of
from fastaeg.emotion.result import Emotion
from fastaeg.library.map import map_page
from fastaeg.library.search import Track

MARKUP = '=1+1,"</script><img src=x onerror=alert(1)> $data <!--'


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("needs chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_page(viewport={"width": 1200, "height": 800}) as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "blob:", "data:")) or faults.append(r.url))
        yield page
    assert faults == []


@pytest.fixture
def show(page, tmp_path):
    def show(places, titles):
        tracks = [
            Track(f"{tmp_path}/album/{i}.mp3", f"{i:032x}", title, None, 9, Emotion(*place, 0.04 * np.eye(2)))
            for i, (place, title) in enumerate(zip(places, titles, strict=True))
        ]
        (tmp_path / "map.html").write_bytes(map_page(tracks, tmp_path).encode())
        open_map(page, (tmp_path / "map.html").as_uri())

    return show


def drag(page, start, end):
    page.mouse.move(*pixel_of(page, *start))
    page.mouse.down()
    page.mouse.move(*pixel_of(page, *end), steps=3)
    page.mouse.up()


def test_hover_play_drag_download_and_rate(page, run, library, tmp_path, write_clip):
    clip = write_clip(tmp_path / "music" / os.fsdecode(b"a:#?%20'\n\xe9.flac"), 0, MARKUP)
    stale = shutil.copy(clip, tmp_path / "music" / "0 stale.flac")
    library.scan(clip.parent)
    library.rate(clip, 0, 0, listener="=Änn")
    stale.unlink()
    assert run("map", "-o", tmp_path / "map.html", "--listener", "=Änn")[0] == 0
    emotion = library.tracks(model=library.personalize("=Änn").model)[0].emotion
    place = (emotion.valence, emotion.arousal)

    open_map(page, (tmp_path / "map.html").as_uri())
    expect(page.locator("#count")).to_have_text("1 track, as heard by =Änn")
    page.mouse.click(*pixel_of(page, *place))
    expect(page.locator("#tip-title")).to_have_text(MARKUP)
    page.wait_for_function("() => player.currentTime > 0")
    assert page.locator("img").count() == 0

    drag(page, place, (-0.75, 1.05))
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(table := tmp_path / "downloads" / "ratings.csv")
    (row,) = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert (row["note"], row["listener"]) == (f"'{MARKUP} · Band", "'=Änn")
    assert run("rate", "--from", table)[0] == 0
    (rating,) = library.ratings()
    assert (rating.listener, rating.valence, rating.arousal) == ("=Änn", pytest.approx(-0.75, abs=0.005), 1)


def test_the_index_finds_the_nearest_track_and_its_name(page, show, rng):
    places = rng.uniform(-1, 1, (1500, 2)).round(4)
    show(places, [f"song {i}" for i in range(len(places))])
    probes = rng.uniform(-1.05, 1.05, (300, 2))
    distances = np.linalg.norm(probes[:, None] - places, axis=2)
    expected = np.where(distances.min(axis=1) < 0.04, distances.argmin(axis=1), -1)
    assert page.evaluate("(all) => all.map((p) => nearest(...p, 0.04))", probes.tolist()) == expected.tolist()
    page.mouse.move(400, 400)
    page.mouse.wheel(0, -100)
    page.wait_for_function("() => view.zoom > 1")
    last = int(np.flatnonzero(abs(places).max(axis=1) < 0.5)[-1])
    page.mouse.move(*pixel_of(page, *places[last]))
    expect(page.locator("#tip-title")).to_have_text(f"song {last}")


def test_dots_ellipse_filter_and_undo(page, show):
    def colour(canvas, *place):
        read = "([id, x, y]) => [...element(id).getContext('2d').getImageData(x, y, 1, 1).data]"
        return page.evaluate(read, [canvas, *pixel_of(page, *place)])

    show([(0.6, 0.6), (-0.6, -0.6)], ["Déjà Vu", "Other"])
    assert colour("dots", 0.6, 0.6)[0] > 200 and colour("dots", -0.6, -0.6)[2] > 200
    page.mouse.click(*pixel_of(page, 0.6, 0.6))
    expect(page.locator("#playing")).to_contain_text("Cannot play")
    assert colour("marks", 0.42, 0.6)[3] > 0 == colour("marks", 0.38, 0.6)[3]

    page.fill("#filter", "VU deja album")
    expect(page.locator("#count")).to_have_text("1 of 2 tracks")
    expect(page.locator("#matches li")).to_have_text(["Déjà Vualbum"])
    drag(page, (-0.6, -0.6), (0, 0))
    drag(page, (0.6, 0.6), (0.2, 0.2))
    drag(page, (0.2, 0.2), (0.3, -0.2))
    expect(page.locator("#ratings li")).to_have_count(1)
    page.get_by_title("Undo").click()
    expect(page.locator("#download")).to_be_disabled()


def test_wrong_calls_write_nothing(run, tmp_path):
    assert "fastaeg scan" in run("map", "-o", tmp_path / "map.html")[2]
    assert "must end in .html" in run("map", "-o", tmp_path / "song.mp3")[2]
    assert list(tmp_path.iterdir()) == []
