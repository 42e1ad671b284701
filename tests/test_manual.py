import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def test_the_example_of_annotations_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/spaces.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert names["fixed"].output.shape == names["shared"].output.shape == (None, 10)


def test_links_lead_somewhere():
    def exists(page, path, anchor):
        target = page.parent / path if path else page
        if not anchor or not target.exists():
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        return anchor in {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [(page, *link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text())]
    assert links
    assert [link for link in links if not exists(*link)] == []


@pytest.mark.skipif(Path(sys.prefix) != ROOT / ".venv", reason="the script would set up an environment of its own")
def test_the_script_passes_its_arguments_on_from_any_folder(tmp_path):
    command = [ROOT / "run_search_arc_multi_path.sh", "--embedding_model", "word to vec"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "--embedding_model=word to vec is not accepted" in done.stderr
