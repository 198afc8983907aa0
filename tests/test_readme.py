import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_example_runs(capsys):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    exec(example, {})
    *feed, person = capsys.readouterr().out.splitlines()
    assert any(line.startswith("focaccia by ben, whom you follow") for line in feed)
    assert person in {"ana", "ben"}


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        page.parent / link for page in pages for link in re.findall(r"\]\(([\w/.-]+)[#)]", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
