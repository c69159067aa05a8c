"""The report in Chromium and in Firefox."""

import base64
import json
import sys
from itertools import combinations, pairwise

import pytest
from selenium.webdriver import ActionChains, Keys

from harness import Project
from harness.report import charts
from scorer import Relation, Sentence, Span, read, write
from scorer.analysis.errors import analyse_errors
from scorer.analysis.significance import compare
from scorer.spans import span_of
from tests.harness import browsers

SCRIPT = "</script><script>window.ran=1</script>"
MARKUP = "<img/src=x/onerror=window.ran=1>"
LONG = "-and-the-same-long-ending-after-many-more-characters"
PERFECT, WEAKER = f"perfect{LONG}", f"weaker{LONG}"
LONG_TOKEN, LONG_TYPE = "https://example.org/" + "x" * 120, "A_VERY_LONG_NAME_OF_A_TYPE_" * 3
# Each is a sentence, and what stands in it from left to right.
MIXED = [
    ("اشترى الولد الصغير iPhone 15 Pro Max من السوق أمس", "أمس السوق من iPhone 15 Pro Max الصغير الولد اشترى"),
    ("قالت شركة AT & T ذلك", "ذلك AT & T شركة قالت"),
    ("في موقع الخبر http : / / a . org / 7 نص آخر", "آخر نص http : / / a . org / 7 الخبر موقع في"),
    ("بلغ 13 . 2 مليون", "مليون 13 . 2 بلغ"),
    ("al jazeera channel قناة الجزيرة $#$", "al jazeera channel الجزيرة قناة $#$"),
    ("see the page of بلغ 13 . 2 مليون now", "see the page of مليون 13 . 2 بلغ now"),
]
SEARCHED = ["Apna Sangeet met the men", "an anti-NASA rally", "زار عبد الله وبالمغرب", "北京 大学 很 大"]
COIL = "The coil sits by a magnet, and far from that magnet is the second coil."


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with getattr(browsers, request.param)(downloads) as driver:
        yield browsers.Tab(driver, downloads)


@pytest.fixture
def tab(browser):
    yield browser
    assert browser.value("[window.trouble ?? [], window.ran]") == [[], None]


def untagged(texts):
    return "".join("".join(f"{word} O\n" for word in text.split()) + "\n" for text in texts)


@pytest.fixture(scope="session")
def entities(tmp_path_factory, nested):
    folder, arabic = tmp_path_factory.mktemp("report"), nested.read_text("utf-8").strip()
    hostile = f"{SCRIPT} B-{MARKUP}\n<!-- B-$\\frac$\nword O\n\n" * 60
    mixed = untagged(text for text, _ in MIXED)
    mixed += "قالت O\nشركة B-ORG\nApple I-ORG\nInc I-ORG\nPro O\nفي O\nالأردنّ B-GPE\nثم O\nTrump B-PERS\nمرة O\n\n"
    mixed += "long B-LAW\n" + "again I-LAW\n" * 60 + f"\n{untagged(SEARCHED)}{LONG_TOKEN} B-LAW\nis B-{LONG_TYPE}\n"
    (folder / "gold").mkdir()
    whole = f"{arabic}\n\n{mixed}\n{hostile}"
    weaker = whole.replace("B-DATE", "O").replace("B-CURR", "B-UNIT").replace("<!-- B-$\\frac$", "<!-- O")
    weaker = weaker.replace("الأردنّ B-GPE", "الأردنّ O").replace("Trump B-PERS", "Trump O")
    weaker = weaker.replace("مرة O", "مرة B-TIME")
    files = {"gold/Arabic.txt": arabic, "gold/Mixed.txt": mixed, "gold/Web&.txt": hostile}
    for name, text in (files | {f"{PERFECT}.txt": whole, f"{WEAKER}.txt": weaker}).items():
        (folder / name).write_text(text, "utf-8")
    return Project(folder).report(f"{WEAKER}.txt", f"{PERFECT}.txt", gold="gold", resamples=200)


@pytest.fixture(scope="session")
def pairs(tmp_path_factory):
    """Given pairs whose subject always comes first, as in SemEval, with two systems' answers."""
    folder = tmp_path_factory.mktemp("pairs")
    plain = "so Ada rules Oslo, now", "Ada", "Oslo"
    rows = {
        "p1": (*plain, "leads", "Other", "leads"),
        "p2": (*plain, "Other", "leads", "visits"),
        "p3": (*plain, "Other", "Other", "leads"),
        "p4": ("Bob left early", "Bo", "Rome", "visits", "leads", "visits"),
        "p5": (COIL, "magnet", "coil", "leads", "leads", "leads"),
    } | {f"q{number}": (*plain, "leads", "leads", "leads") for number in range(50)}
    keys = "triple_id", "sentence", "subject", "object", "relation"
    records = [dict(zip(keys, (name, *row), strict=False)) for name, row in rows.items()]
    (folder / "gold.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    for column, system in enumerate("ab", 4):
        (folder / f"{system}.txt").write_text("".join(f"{name}\t{row[column]}\n" for name, row in rows.items()))
    return Project(folder).report("a.txt", "b.txt", gold="gold.jsonl", resamples=100)


@pytest.fixture(scope="session")
def documents(tmp_path_factory):
    """Two documents, with a relation across sentences and a discontinuous entity."""
    folder = tmp_path_factory.mktemp("documents")
    ada, script, oslo = Span("PER", 0, 1), Span("ORG", 2, 3), Span("LOC", 2, 3)
    first = Sentence(("Ada", "leads", SCRIPT), document="news_17").with_spans([ada, script])
    second = Sentence(("It", "left", "Oslo"), document="news_17").with_spans([oslo])
    third = Sentence(("left", "and", "right", "knee", "pain"), document=MARKUP)
    versions = {
        "gold": [
            first.with_relations([Relation(MARKUP, ada, script), Relation("in", script, oslo, 1)]),
            second,
            third.with_spans([span_of("SYM", [(0, 1), (3, 5)])]),
        ],
        "guess": [
            first.with_relations([Relation("in", ada, script)]),
            second.blind(),
            third.with_spans([Span("SYM", 0, 5)]),
        ],
    }
    for name, sentences in versions.items():
        write(sentences, folder / f"{name}.jsonl", "jsonl")
    return Project(folder).report("guess.jsonl", gold="gold.jsonl", resamples=100)


@pytest.fixture
def page(tab, entities):
    return tab.open(entities)


def sentence(number):
    return f".sentence:nth-of-type({number + 1})"


def svg_of(address):
    return base64.b64decode(address.partition(",")[2])


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def test_text_stays_text_and_every_chart_draws_and_names_its_system(page):
    assert SCRIPT in page.texts(".token") and MARKUP in page.texts(".label")
    assert page.each("img", "e.naturalWidth > 0") == [True] * 7
    for number, name in enumerate((PERFECT, WEAKER), 2):
        images = page.each(f".panel:nth-of-type({number}) img", "e.src")
        assert [f">{name}: ".encode() in svg_of(image) for image in images] == [True] * 3
    intervals = svg_of(page.each("img", "e.src")[0])
    assert b">perfect" in intervals and b">weaker" in intervals
    [verdict] = page.texts(".verdict")
    assert f"leads {WEAKER} by" in verdict and "That is significant" in verdict


def test_mixed_scripts_stand_in_reading_order(page):
    page.choose(domain="Mixed")
    for at, (_, expected) in enumerate(MIXED):
        tokens = sorted(page.boxes(f"{sentence(at)} .token"), key=lambda token: token["left"])
        assert " ".join(token["text"] for token in tokens) == expected


def test_a_span_is_one_bar_and_a_wrapped_one_shows_that_it_goes_on(page):
    page.choose(domain="Mixed")
    crossing, wrapped = sentence(len(MIXED)), sentence(len(MIXED) + 1)
    words = {token["text"]: token for token in page.boxes(f"{crossing} .token")}
    [bar], [gap] = page.boxes(f"{crossing} [title^='gold ORG']"), page.boxes(f"{crossing} .gold .gap")
    assert (bar["left"], bar["right"]) == pytest.approx((words["Apple"]["left"], words["شركة"]["right"]), abs=2)
    assert (gap["left"], gap["right"]) == pytest.approx((words["Inc"]["right"], words["شركة"]["left"]), abs=2)
    assert gap["left"] < words["Pro"]["left"] < gap["right"]
    lines = len({round(token["top"]) for token in page.boxes(f"{wrapped} .token")})
    drawn = "getComputedStyle(e, '::before').content + e.textContent + getComputedStyle(e, '::after').content"
    parts = [part.replace("none", "").replace('"', "") for part in page.each(f"{wrapped} .gold", drawn)]
    assert parts == ["LAW…", *["…LAW…"] * (lines - 2), "…LAW"]


def test_nested_spans_lie_in_lanes(page):
    word = page.boxes(f"{sentence(0)} .token")[3]
    middle = (word["left"] + word["right"]) / 2
    over = [bar for bar in page.boxes(f"{sentence(0)} .gold") if bar["left"] < middle < bar["right"]]
    over.sort(key=lambda bar: bar["top"])
    assert [bar["text"] for bar in over] == ["OCC", "ORG", "GPE"]
    assert all(upper["bottom"] <= lower["top"] for upper, lower in pairwise([*over, word]))


def test_filters_count_sentences_and_errors_and_mark_them(page):
    assert page.choose(domain="Arabic", error="any") == "No sentences match."
    assert page.choose(system=WEAKER, error="wrong_type") == "1–1 of 1 sentences, with 1 error"
    assert page.choose(domain="Mixed", error="missed") == "1–1 of 1 sentences, with 2 errors"
    assert sorted(page.texts(".marked")) == ["GPE", "PERS"]
    [missed] = [row[2] for row in page.rows(".panel:not([hidden]) .classes") if row[0] == "missed"]
    assert page.choose(domain="").endswith(f"of 62 sentences, with {missed} errors")
    page.element("#clear").click()
    assert page.choose() == "1–25 of 81 sentences"


def test_search_finds_and_marks_words_from_their_start(page):
    marked = {
        "الاردن": ["الأردنّ"],
        "trump ": ["Trump"],
        "NASA": ["anti-NASA"],
        "apna sang": ["Apna", "Sangeet"],
        "AT&T": ["AT", "&", "T"],
        "عبدالله": ["عبد", "الله"],
        "مغرب": ["وبالمغرب"],
        "京大": ["北京", "大学"],
    }
    page.choose(domain="Mixed")
    for typed, words in marked.items():
        assert (page.choose(text=typed), page.texts(".found")) == ("1–1 of 1 sentences", words)
    for typed in ("rump", "theme", "(["):
        assert page.choose(text=typed) == "No sentences match."
    for place in ("Mixed.txt:62", "gold/mixed.txt:64"):
        assert page.choose(domain="", text=place) == "1–1 of 1 sentences" and "Trump" in page.texts(".token")


def copied(tab, selector):
    """Select an element's content, copy it with the keyboard, and return what pasting gives."""
    control = Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL
    tab.value("document.activeElement.blur(), getSelection().selectAllChildren(arguments[0])", tab.element(selector))
    tab.press("c", holding=control)
    tab.value("document.body.appendChild(document.createElement('textarea')).focus()")
    tab.press("v", holding=control)
    return tab.value("document.body.removeChild(document.activeElement).value").strip()


def finds(tab, phrase):
    """Return whether the browser's own Find, started at the top, finds the phrase."""
    return tab.value("getSelection().removeAllRanges(), window.find(arguments[0])", phrase)


def test_a_sentence_can_be_copied_and_the_browser_finds_its_phrases(page):
    page.choose(domain="Mixed")
    assert copied(page, f"{sentence(len(MIXED))} .words") == "قالت شركة Apple Inc Pro في الأردنّ ثم Trump مرة"
    phrases = "Apna Sangeet met", "قالت شركة Apple", "again again", "Apna met"
    assert [finds(page, phrase) for phrase in phrases] == [True, True, True, False]


def test_two_systems_stand_side_by_side_and_only_their_differences_are_outlined(page):
    def outlined():
        return [sorted(page.texts(f".side:nth-child({number}) .predicted.marked")) for number in (1, 2)]

    assert page.choose(versus=WEAKER, domain="Mixed") == "1–1 of 1 sentences where they differ"
    assert page.texts("#comparison") == [f"Compared with {PERFECT}, {WEAKER} fixes 0 errors and makes 3 new errors."]
    left, right = page.boxes(".side")
    assert left["top"] == right["top"] and left["right"] <= right["left"]
    assert outlined() == [["GPE", "PERS"], ["TIME"]]
    assert page.choose(change="fixed") == "No sentences match."
    assert page.choose(change="new", type="PERS") == "1–1 of 1 sentences with a new error"
    assert outlined() == [["PERS"], []]
    assert page.choose(change="all", type="ORG") == "1–1 of 1 sentences" and page.texts(".marked") == []
    page.choose(system=WEAKER, versus=PERFECT, type="")
    assert page.texts("#comparison")[0].endswith("fixes 3 errors and makes 0 new errors.")


def test_charts_are_saved(page):
    def saved(form):
        page.element(f".panel:not([hidden]) [data-format={form}]").click()
        [path] = page.wait_until(lambda: [one for one in page.downloads.glob(f"perfect*.{form}") if one.stat().st_size])
        return path.read_bytes()

    assert saved("png").startswith(b"\x89PNG")
    assert saved("svg") == svg_of(page.each(".panel img", "e.src")[0])


# The contrast ratios of WCAG between an element's outline and its own colour, and between its outline and the page.
CONTRASTS = """(() => {
  const canvas = document.createElement("canvas").getContext("2d");
  const [outline, ...others] = [[e, "outlineColor"], [e, "backgroundColor"], [document.body, "backgroundColor"]]
    .map(([part, name]) => {
      canvas.fillStyle = getComputedStyle(part)[name];
      canvas.fillRect(0, 0, 1, 1);
      const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => (value / 255) ** 2.2);
      return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    });
  return others.map((other) => Math.max(outline / other, other / outline));
})()"""


def test_the_outline_can_be_seen_in_light_and_dark(page):
    if page.driver.name == "firefox":
        pytest.skip("Firefox's driver cannot change the colour scheme")
    page.choose(system=WEAKER, versus=PERFECT)
    for scheme, paper in (("dark", "rgb(20, 23, 29)"), ("light", "rgb(255, 255, 255)")):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        assert page.value("getComputedStyle(document.body).backgroundColor") == paper
        assert min(map(min, page.each(".marked", CONTRASTS))) > 4.5


def focus_is_in_view(tab):
    [focused], [bar] = tab.boxes(":focus"), tab.boxes("nav")
    return bar["bottom"] <= focused["top"] and focused["bottom"] <= tab.value("innerHeight")


def test_the_keyboard_turns_pages_and_the_focus_follows_the_view(page):
    def enter(selector):
        page.value("[...document.querySelectorAll(arguments[0])].at(-1).focus()", selector)
        page.press(Keys.ENTER)

    enter("#jump")
    page.press(Keys.TAB)
    assert page.value("document.activeElement.id") == "text" and focus_is_in_view(page)
    for shown in ("26–50", "51–75", "76–81"):
        enter(".next")
        assert page.choose().startswith(shown) and focus_is_in_view(page)
        page.press(Keys.TAB)
        assert focus_is_in_view(page)
    enter("#jump")
    page.press(Keys.ARROW_LEFT, Keys.ARROW_LEFT, Keys.ARROW_RIGHT)
    places = page.texts(".place")
    assert page.choose(system=WEAKER) == "51–75 of 81 sentences" and page.texts(".place") == places


def test_back_and_reload_keep_the_view(page):
    def view():
        return page.each("#system, #error", "e.value"), page.texts(".panel:not([hidden]) h2, #sentences, .count")

    page.choose(system=WEAKER, error="missed")
    page.value("document.querySelector('.next').click()")
    before = view()
    assert WEAKER in before[1][0] and before[1][1].startswith("26–50 of")
    page.driver.get("about:blank")
    page.driver.back()
    assert view() == before
    page.driver.refresh()
    assert view() == before


def assert_fits_the_screen(tab):
    assert tab.value("document.documentElement.scrollWidth <= document.documentElement.clientWidth")
    parts = tab.boxes(".token, .bar, .key, nav *, .filters > *, .leaderboard td:nth-child(2)")
    assert [part["text"] for part in parts if part["left"] < 0 or part["right"] > 390] == []


def test_all_can_be_read_on_a_phone(page):
    page.choose(domain="Mixed")
    page.resize(390)
    assert_fits_the_screen(page)
    assert page.texts(".leaderboard th")[1] == "F1"
    assert page.value("[...document.images].every((image) => !image.width || image.width == image.naturalWidth)")
    page.element("#jump").click()
    assert page.boxes("nav")[0]["bottom"] <= page.boxes("#heading")[0]["top"]
    lines = page.each(".token", "[...e.getClientRects()].map((box) => box.toJSON())")
    assert len(lines[page.texts(".token").index(LONG_TOKEN)]) > 3
    bars = page.boxes(".bar")
    assert not any(overlap(bar, box) for bar in bars for token in lines for box in token)
    assert not any(overlap(*two) for two in combinations(bars, 2))
    cut = page.each(
        ".label:not(.repeated)", "e.scrollWidth > e.clientWidth || e.scrollHeight > e.parentNode.offsetHeight"
    )
    assert LONG_TYPE in page.texts(".label") and not any(cut)


def test_the_texts_of_charts_with_many_types_stay_inside_and_apart(tab, file):
    if tab.driver.name == "firefox":
        pytest.skip("the layout is matplotlib's, so one browser is enough")
    gold = read(file("gold.txt", "".join(f"word B-A_LONG_TYPE_{kind}\n\n" for kind in range(52))))
    board = compare({"same": gold}, gold, resamples=10)
    with charts.style():
        drawn = [charts.by_type("same", board.scores["same"]), charts.confusions("same", analyse_errors(gold, gold))]
        drawn.append(charts.intervals(board))
    tab.open(file("charts.html", b"".join(svg_of(chart.image) for chart in drawn)))
    assert len(tab.boxes("svg")) == 3
    for number, edge in enumerate(tab.boxes("svg"), 1):
        texts = tab.boxes(f"svg:nth-of-type({number}) text")
        assert all(
            edge["left"] <= t["left"] and t["right"] <= edge["right"] and t["bottom"] <= edge["bottom"] for t in texts
        )
        upright = tab.boxes(f"svg:nth-of-type({number}) text:not([transform*='rotate(-45'])")
        assert min(min(text["height"], text["width"] * 2) for text in upright) > 9
        assert [(a["text"], b["text"]) for a, b in combinations(upright, 2) if overlap(a, b)] == []


def test_a_shared_address_opens_at_its_sentences(tab, pairs):
    assert tab.open(pairs, "system=b&type=leads&from=30").choose().startswith("29–53 of 53 pairs")
    tab.wait_until(lambda: 0 < tab.boxes("#heading")[0]["top"] < 150)
    assert focus_is_in_view(tab)


def test_given_pairs_show_both_labels_their_ids_and_the_mentions_that_a_model_reads(tab, pairs):
    assert tab.open(pairs, "system=a&error=any").choose() == "1–3 of 3 pairs, with 3 errors"
    assert tab.rows(".relations") == [
        ["Ada", "Oslo", "leads", "Other", "missed"],
        ["Ada", "Oslo", "Other", "leads", "spurious"],
        ["Bo", "Rome (not in the sentence)", "visits", "leads", "wrong type"],
    ]
    assert tab.texts(".text") == ["so Ada rules Oslo, now", "so Ada rules Oslo, now", "Bob left early"]
    assert copied(tab, ".words") == "so Ada rules Oslo, now" and finds(tab, "rules Oslo, now")
    assert tab.texts(".bar") == ["subject", "object", "subject", "object", "subject"]
    assert tab.choose(error="", type="Other") == "1–3 of 3 pairs, with 3 of this type"

    # The subject cuts "Bob" into two tokens, but the search goes by the text.
    assert tab.choose(type="", text="b left") == "No pairs match."
    assert tab.choose(text="bob l") == "1–1 of 1 pairs" and tab.texts(".found") == ["Bo", "b", "left"]
    assert tab.choose(text="P5") == "1–1 of 1 pairs" and tab.texts(".place") == ["gold.jsonl:5 · id p5"]
    [bar], tokens = tab.boxes("[title=object]"), tab.boxes(".token")
    assert [token["text"] for token in tokens[-3:]] == ["second", "coil", "."]
    assert bar["left"] == pytest.approx(tokens[-2]["left"], abs=1)

    assert tab.choose(text="", versus="b") == "1–4 of 4 pairs where they differ"
    assert tab.texts("#comparison") == ["Compared with a, b fixes 2 errors and makes 1 new error."]
    for change, ids in (("fixed", ["p1", "p4"]), ("new", ["p3"])):
        tab.choose(change=change)
        assert tab.texts(".place bdi:last-child") == ids
    tab.resize(390)
    assert_fits_the_screen(tab)


def test_documents_are_grouped_and_found_by_their_ids(tab, documents):
    assert tab.open(documents).texts(".document bdi") == ["news_17", MARKUP]
    assert [place.split(" · ")[1] for place in tab.texts(".place")] == [
        "sentence 1 of 2",
        "sentence 2 of 2",
        "sentence 1 of 1",
    ]
    assert tab.choose(text="news_17") == "1–2 of 2 sentences" and tab.texts(".document .found") == ["news_17"]
    assert tab.choose(text="oslo") == "1–1 of 1 sentences" and tab.texts(".document bdi") == ["news_17"]
    tab.element(".document a").click()
    tab.wait_until(lambda: tab.choose() == "1–2 of 2 sentences")
    tab.driver.back()
    tab.wait_until(lambda: tab.choose() == "1–1 of 1 sentences")

    tab.choose(text="", document=MARKUP)
    tokens, [gap] = tab.boxes(".token"), tab.boxes(".gold.wrong_boundary .gap")
    assert (gap["left"], gap["right"]) == pytest.approx((tokens[0]["right"], tokens[3]["left"]), abs=1)
    assert tab.texts(".predicted.wrong_boundary") == ["SYM"] and tab.boxes(".predicted .gap") == []


def test_relations_are_listed_with_gold_beside_the_prediction(tab, documents):
    assert tab.open(documents, "from=0").rows(".relations") == [
        ["Ada", SCRIPT, MARKUP, "in", "wrong label"],
        [SCRIPT, "Oslo\n1 sentence later", "in", "none", "missed entity"],
    ]
    ActionChains(tab.driver, duration=0).move_to_element(tab.element(".relations tbody tr")).perform()
    assert tab.texts(".pointed") == ["Ada", SCRIPT]
    ActionChains(tab.driver, duration=0).move_to_element(tab.element("#jump")).perform()
    tab.value("document.querySelector('.relations tbody tr').focus()")
    tab.press(Keys.TAB)
    assert tab.texts(".pointed") == [SCRIPT, "Oslo"]
    tab.press(Keys.TAB, Keys.ENTER)
    assert tab.element(".elsewhere .text").text == "It left Oslo"
    assert tab.choose(error="any") == "1–3 of 3 sentences, with 4 errors"
    assert tab.choose(kind="relations") == "1–1 of 1 sentences, with 2 errors"
    assert tab.choose(error="wrong_label") == "1–1 of 1 sentences, with 1 error"
    tab.resize(390)
    assert_fits_the_screen(tab)
