"""The report in a real browser."""

import base64
import json
import os
import shutil
import sys
from itertools import combinations, pairwise
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from harness import Project
from scorer import Relation, Sentence, Span, write

SCRIPT = "</script><script>window.ran=1</script>"
LONG = "-and-the-same-long-ending-after-many-more-characters"
# Each is a sentence, and what stands in it from left to right.
MIXED = [
    ("اشترى الولد الصغير iPhone 15 Pro Max من السوق أمس", "أمس السوق من iPhone 15 Pro Max الصغير الولد اشترى"),
    ("قالت شركة AT & T ذلك", "ذلك AT & T شركة قالت"),
    ("في موقع الخبر http : / / a . org / 7 نص آخر", "آخر نص http : / / a . org / 7 الخبر موقع في"),
    ("بلغ 13 . 2 مليون", "مليون 13 . 2 بلغ"),
    ("al jazeera channel قناة الجزيرة $#$", "al jazeera channel الجزيرة قناة $#$"),
    ("see the page of بلغ 13 . 2 مليون now", "see the page of مليون 13 . 2 بلغ now"),
]


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not chromium and not (os.environ.get("CI") and sys.platform == "linux"):
        pytest.skip("needs Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def opened(browser):
    context, trouble = browser.new_context(offline=True), []

    def open_page(path):
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url))
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_page
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def report(tmp_path_factory, nested):
    folder, arabic = tmp_path_factory.mktemp("report"), nested.read_text("utf-8").strip()
    hostile = f"{SCRIPT} B-<img/src=x/onerror=window.ran=1>\n<!-- B-$\\frac$\nword O\n\n" * 60
    mixed = "".join("".join(f"{word} O\n" for word in text.split()) + "\n" for text, _ in MIXED)
    mixed += "قالت O\nشركة B-ORG\nApple I-ORG\nInc I-ORG\nPro O\nفي O\nالأردنّ B-GPE\nثم O\nTrump B-PERS\nمرة O\n\n"
    mixed += "long B-LAW\n" + "again I-LAW\n" * 60
    (folder / "gold").mkdir()
    whole = f"{arabic}\n\n{mixed}\n{hostile}"
    weaker = whole.replace("B-DATE", "O").replace("B-CURR", "B-UNIT").replace("<!-- B-$\\frac$", "<!-- O")
    weaker = (
        weaker.replace("الأردنّ B-GPE", "الأردنّ O").replace("Trump B-PERS", "Trump O").replace("مرة O", "مرة B-TIME")
    )
    files = {"gold/Arabic.txt": arabic, "gold/Mixed.txt": mixed, "gold/Web&.txt": hostile}
    for name, text in (files | {f"perfect{LONG}.txt": whole, f"weaker{LONG}.txt": weaker}).items():
        (folder / name).write_text(text, "utf-8")
    return Project(folder).report(f"weaker{LONG}.txt", f"perfect{LONG}.txt", gold="gold")


@pytest.fixture
def page(opened, report):
    return opened(report)


def choose(page, **choices):
    for name, value in choices.items():
        value += LONG * (name in ("system", "versus") and bool(value))
        (page.fill if name == "text" else page.select_option)(f"#{name}", value)
    return page.locator(".count").first.inner_text()


def svg_of(image):
    return base64.b64decode(image.get_attribute("src").partition(",")[2]).decode()


def boxes(found):
    return found.evaluate_all("all => all.map(e => ({text: e.textContent, ...e.getBoundingClientRect().toJSON()}))")


def test_text_stays_text_and_every_chart_draws_and_names_its_system(page):
    assert page.evaluate("window.ran") is None
    assert SCRIPT in page.locator(".token").all_text_contents()
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 7
    for panel, name in zip(page.locator(".panel").all(), ("perfect", "weaker"), strict=True):
        assert all(f">{name}{LONG}: " in svg_of(image) for image in panel.locator("img").all())
    intervals = svg_of(page.locator("img").first)
    assert ">perfect" in intervals and ">weaker" in intervals
    assert f"leads weaker{LONG} by" in (verdict := page.inner_text(".verdict")) and "That is significant" in verdict


def test_back_reload_and_the_address_keep_the_view(page, opened, report):
    def view(page):
        controls = [page.input_value(f"#{name}") for name in ("system", "error")]
        return controls, page.locator(".panel:visible h2").inner_text(), page.inner_text("#browser")

    choose(page, system="weaker", error="missed")
    page.locator(".next").last.click()
    before, address = view(page), page.url
    assert before[1].startswith("weaker") and "26–50 of" in before[2]
    page.goto("about:blank")
    page.go_back()
    assert view(page) == before
    page.reload()
    assert view(page) == before
    (other := opened(report)).goto(address)
    other.wait_for_selector("text=26–50 of")
    assert view(other) == before


def test_the_keyboard_pages_and_another_system_keeps_the_sentence(page):
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    place = page.locator(".place").first.inner_text()
    assert choose(page, system="weaker") == "51–75 of 76 sentences"
    assert page.locator(".place").first.inner_text() == place


def test_mixed_scripts_stand_in_reading_order(page):
    choose(page, domain="Mixed")
    for at, (_, expected) in enumerate(MIXED):
        tokens = boxes(page.locator(".sentence").nth(at).locator(".token"))
        assert " ".join(token["text"] for token in sorted(tokens, key=lambda token: token["left"])) == expected


def test_a_span_is_one_bar_with_a_label_on_each_line(page):
    choose(page, domain="Mixed")
    crossing, wrapped = (page.locator(".sentence").nth(len(MIXED) + at) for at in (0, 1))
    [bar], words = (
        boxes(crossing.locator("[title^='gold ORG']")),
        {t["text"]: t for t in boxes(crossing.locator(".token"))},
    )
    assert (bar["left"], bar["right"]) == pytest.approx((words["Apple"]["left"], words["شركة"]["right"]), abs=2)
    [gap] = boxes(crossing.locator(".gold .gap"))
    assert (gap["left"], gap["right"]) == pytest.approx((words["Pro"]["left"], words["Pro"]["right"]), abs=2)
    for width in (1200, 390):
        page.set_viewport_size({"width": width, "height": 800})
        page.wait_for_function(
            "width => innerWidth == width && document.documentElement.scrollWidth <= width", arg=width
        )
        lines = {round(token["top"]) for token in boxes(wrapped.locator(".token"))}
        assert len(lines) > 1 and wrapped.locator(".gold").all_text_contents() == ["LAW"] * len(lines)


def test_nested_spans_lie_in_lanes(page):
    word = boxes(page.locator(".sentence").first.locator(".token"))[3]
    over = [
        b for b in boxes(page.locator(".sentence").first.locator(".gold")) if b["left"] < word["left"] + 5 < b["right"]
    ]
    over.sort(key=lambda bar: bar["top"])
    assert [bar["text"] for bar in over] == ["OCC", "ORG", "GPE"]
    assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise([*over, word]))


def test_filters_count_sentences_and_errors_and_mark_them(page):
    assert choose(page, domain="Arabic", error="any") == "none"
    assert choose(page, system="weaker", error="wrong_type") == "1–1 of 1 sentences, with 1 error"
    assert choose(page, domain="Mixed", error="missed") == "1–1 of 1 sentences, with 2 errors"
    assert sorted(page.locator(".marked").all_text_contents()) == ["GPE", "PERS"]
    missed = page.locator(".panel:visible tr", has_text="missed").inner_text().split()[-1]
    assert choose(page, domain="").endswith(f"of 62 sentences, with {missed} errors")


@pytest.mark.parametrize("typed", ["الاردن", "trump ", "Mixed.txt:62", "gold/mixed.txt:64"])
def test_search_finds_what_people_type(page, typed):
    assert choose(page, text=typed) == "1–1 of 1 sentences"
    assert "Trump" in page.locator(".token").all_text_contents()


def test_two_systems_stand_side_by_side_where_they_differ(page):
    assert choose(page, versus="weaker", domain="Mixed") == "1–1 of 1 sentences where they differ"
    left, right = boxes(page.locator(".side"))
    assert left["top"] == right["top"] and left["right"] <= right["left"]
    assert [sorted(side.locator(".marked").all_text_contents()) for side in page.locator(".side").all()] == [
        ["GPE", "PERS"],
        ["TIME"],
    ]


def test_the_heat_map_has_support_and_a_scale_and_tells_no_gold_from_a_miss(page):
    figure = page.locator(".panel").nth(1).locator("figure").first
    svg = svg_of(figure.locator("img"))
    assert all(f">{text}<" in svg for text in ("1 FP", "(60)", "F1", "50"))
    rows = {tuple(row.split()) for row in figure.locator("tr").all_text_contents()}
    assert {("Mixed", "TIME", "0", "1"), ("Mixed", "PERS", "1", "0", "0.00")} <= rows


def test_charts_are_saved_and_dark_mode_is_followed(page):
    for form, start in (("svg", b"<?xml"), ("png", b"\x89PNG")):
        with page.expect_download() as saving:
            page.locator(f".panel:visible [data-format={form}]").first.click()
        assert saving.value.suggested_filename.startswith("perfect") and saving.value.path().read_bytes()[
            :5
        ].startswith(start)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 29)"


def test_many_types_stay_readable_in_a_narrow_window(opened, file):
    file("gold.txt", "".join(f"word B-A_LONG_TYPE_{kind}\n\n" for kind in range(52)))
    page = opened(Project().report(file("same.txt", Path("gold.txt").read_text()), gold="gold.txt"))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("[...document.images].every(image => image.width == image.naturalWidth)")
    for number, image in enumerate(page.locator("img").all()):
        chart = opened(file(f"{number}.svg", svg_of(image)))
        edge, texts = boxes(chart.locator("svg"))[0], boxes(chart.locator("text"))
        assert all(
            edge["left"] <= t["left"] and t["right"] <= edge["right"] and t["bottom"] <= edge["bottom"] for t in texts
        )
        upright = boxes(chart.locator("text:not([transform*='rotate(-45'])"))
        assert min(min(t["height"], t["width"] * 2) for t in upright) > 9
        assert not any(
            a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]
            for a, b in combinations(upright, 2)
        )


def test_runs_get_learning_curves(week, opened):
    page = opened(week.report("crf", "sigmoid", "ensemble", gold="gold"))
    figure = page.locator("figure", has=page.locator("[alt='Dev F1 by epoch']"))
    rows = [row.split() for row in figure.locator("tbody tr").all_text_contents()]
    epochs = json.loads(Path("runs/crf/manifest.json").read_text("utf-8"))["epochs"]
    assert {row[0] for row in rows} == {"crf", "sigmoid"}
    assert [row[3] for row in rows if row[0] == "crf"] == [f"{100 * epoch['dev']['f1']:.2f}" for epoch in epochs]


def test_relations_are_shown_over_their_mentions(opened, file):
    pair = {"sentence": "so Ada rules Oslo now", "subject": "Ada", "object": "Oslo"}
    labels = {"1": "leads", "2": "Other", "3": "visits"}
    file("gold.jsonl", "".join(json.dumps(pair | {"triple_id": k, "relation": v}) + "\n" for k, v in labels.items()))
    page = opened(Project().report(file("answers.txt", "3\tleads\n2\tOther\n1\tleads\n"), gold="gold.jsonl"))
    assert choose(page, error="wrong_type") == "1–1 of 1 pairs, with 1 error"
    assert page.locator(".bar").all_text_contents() == ["subject", "object", "visits", "leads"]


def test_relations_are_listed_with_gold_beside_the_prediction(opened, tmp_path):
    ada, script, oslo = Span("PER", 0, 1), Span("ORG", 2, 3), Span("LOC", 2, 3)
    first = Sentence(("Ada", "leads", SCRIPT), document="d").with_spans([ada, script])
    second = Sentence(("It", "left", "Oslo"), document="d").with_spans([oslo])
    label = "<img/src=x/onerror=window.ran=1>"
    versions = {
        "gold": [first.with_relations([Relation(label, ada, script), Relation("in", script, oslo, 1)]), second],
        "guess": [first.with_relations([Relation("in", ada, script)]), second.blind()],
    }
    for name, sentences in versions.items():
        write(sentences, tmp_path / f"{name}.jsonl", "jsonl")
    page = opened(Project(tmp_path).report("guess.jsonl", gold="gold.jsonl", resamples=100))
    rows = page.locator(".relations tbody tr")
    assert [row.locator("td").all_inner_texts() for row in rows.all()] == [
        ["Ada", SCRIPT, label, "in", "wrong label"],
        [SCRIPT, "Oslo (1 sentence later)", "in", "none", "missed entity"],
    ]
    rows.first.hover()
    assert page.locator(".pointed").all_inner_texts() == ["Ada", SCRIPT]
    page.select_option("#error", "wrong_label")
    assert page.locator(".count").first.inner_text() == "1–1 of 1 sentences, with 1 error"
    assert page.evaluate("window.ran") is None
