import json
import os
import re
from html.parser import HTMLParser

import pytest
from evaluation_support import LivePopular, Popular, Silent, answering, history, moment
from rich.cells import cell_len

from affinet import InputError, Report, evaluate

AWKWARD = '</style></title><script>alert("x")</script> & [/b] \x1b[2J \ud800 ' + "猫" * 40


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open, self.tags, self.attributes, self.text = [], set(), {}, ""
        self.feed(html)
        assert self.open == []

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.open += [tag] * (tag != "meta")
        for name, value in attributes:
            self.attributes.setdefault(name, []).append(value)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data + " "


@pytest.fixture(scope="module")
def report():
    return evaluate({"silent": Silent, "live": LivePopular, AWKWARD: Popular}, **history())


def prose(report):
    return " ".join(str(report).split())


def test_figures_are_at_hand(report):
    assert list(report) == report.models
    assert report.models[-1] == "silent"
    assert report["live"]["recall"] == report.data["models"]["live"]["metrics"]["recall"]["value"]
    gap, reverse = report.difference("live", "silent"), report.difference("silent", "live")
    assert gap["value"] == pytest.approx(report["live"]["recall"])
    assert (gap["low"], gap["high"]) == (-reverse["high"], -reverse["low"])
    with pytest.raises(KeyError, match="choose from silent, live"):
        report["other"]


def test_the_table_fits_a_terminal_and_says_what_was_done(report):
    lines = str(report).splitlines()
    assert repr(report) == str(report)
    assert max(map(cell_len, lines)) <= 100
    assert all(line.isprintable() for line in lines)
    assert any(line.split()[:2] == ["live", f"{report['live']['recall']:.3f}"] for line in lines)
    assert prose(report).startswith("Replay")
    assert f"{report.data['data']['cases']} cases" in prose(report)


@pytest.mark.parametrize(
    ("users", "extra", "words"),
    [
        (200, 20, "b is ahead of a by 0.488 in recall@10. That is beyond chance"),
        (200, 1, "b is ahead of a by 0.024 in recall@10, but that could be chance"),
        (200, 0, "a and b are level"),
        (5, 20, "too few users"),
    ],
)
def test_the_verdict_follows_the_paired_interval(users, extra, words):
    rows = [{"user_id": i % users, "item_id": i, "timestamp": moment(i)} for i in range(200)]

    def right_for(cases):
        return answering(lambda user, at: [i for i in range(200 - cases, 200) if moment(i) == at])

    assert words in prose(evaluate({"a": right_for(10), "b": right_for(10 + extra)}, rows))


def test_undated_rows_beside_a_replay_are_pointed_out():
    report = evaluate([Silent], history()["interactions"], items=[{"item_id": "i0"}])
    assert "no timestamp (1 in items) are known from the start" in prose(report)


def test_labels_stay_text_and_the_page_fetches_nothing(report):
    for html in report.to_html(), report._repr_html_():
        page = Page(html)
        assert '</style></title><script>alert("x")</script> & [/b] \\x1b[2J' in page.text
        assert "svg" in page.tags
        assert not page.tags & {"script", "link", "img", "iframe"}
        assert not {"src", "href"} & set(page.attributes)
        assert not re.search(r"url\(|@import", html)


@pytest.mark.parametrize(
    ("models", "options"), [(1, {}), (9, {"k": 500}), (2, {"protocol": "random"}), (2, {"cases": 1})]
)
def test_the_page_has_the_sections_that_apply(models, options):
    report = evaluate({f"m{i}": LivePopular if i else Silent for i in range(models)}, **history(), **options)
    page = Page(report.to_html())
    assert all(title in page.text for title in ("Against K", "against speed", "Slices", "seed=0"))
    assert ("Paired differences" in page.text) == (models > 1)
    assert ("over time" in page.text) == (not {"protocol", "cases"} & set(options))
    places = [
        float(number) for path in page.attributes["d"] for number in re.findall(r"[\d.]+|nan|inf", path)
    ]
    assert all(place <= 500 for place in places)


def test_a_saved_report_reads_back_the_same(report, tmp_path):
    for name in "r.json", "r.HTML":
        report.save(tmp_path / name)
    again = Report(json.loads((tmp_path / "r.json").read_text()))
    assert again == report
    assert again.to_html() == (tmp_path / "r.HTML").read_text(encoding="utf-8")


def test_a_failed_save_leaves_the_old_file(report, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "r.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        report.save(path)
    assert [(found.name, found.read_text()) for found in tmp_path.iterdir()] == [("r.json", "old")]
