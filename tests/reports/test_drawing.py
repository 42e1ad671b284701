"""Drawings are read back from their SVG by position, as a person reads them, and compared with the choices."""

import json
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import archscout
from archscout.cli.main import main
from archscout.reports.drawing import draw, svg
from archscout.reports.drawing.marks import Label
from archscout.reports.drawing.page import picture_of
from archscout.spaces.architectures import from_genes, from_notation
from archscout.spaces.images import image_space
from archscout.spaces.own.architecture import OwnArchitecture
from archscout.spaces.settings import IMAGE_SPACES, OPERATIONS, NetworkSettings
from archscout.spaces.text import text_decisions

ROOT = Path(__file__).parents[2]
BLOCK_STATES = [f"state_{number}" for number in range(7)]


def read_back(architecture):
    """The nodes as (name, operation) and the edges as (kind, source, target). Each edge must meet its two ends."""
    elements = list(ElementTree.fromstring(svg(architecture)))
    boxes, nodes, edges = {}, [], []
    for element, following in zip(elements, [*elements[1:], None], strict=True):
        if len(element) and " → " not in (name := element[0].text):
            boxes.setdefault(name, []).append(centre_and_reach(element))
            if not name.endswith("'s output"):
                nodes.append((name, re.sub(r"^\w+: | ← \d+$", "", following.text)))
    for element in elements:
        if len(element) and (edge := re.fullmatch(r"(\w+): (\S+) → (\S+)", element[0].text)):
            kind, source, target = edge.groups()
            if path := element.get("d"):
                points = np.array(re.findall(r"[\d.]+", path), float).reshape(-1, 2)
                for point, name in (points[0], source), (points[-1], target):
                    assert any((abs(point - centre) <= reach + 0.2).all() for centre, reach in boxes[name])
                assert bool(element.get("stroke-dasharray")) == (kind == "skip")
            else:
                x, y = centre_and_reach(element)[0]
                assert abs(x - boxes[f"{source}'s output"][0][0][0]) + abs(y - boxes[target][0][0][1]) < 0.3
            edges.append((kind, source, target))
    return sorted(nodes), sorted(edges)


def centre_and_reach(rect):
    x, y, width, height = (float(rect.get(name)) for name in ("x", "y", "width", "height"))
    return np.array([x + width / 2, y + height / 2]), np.array([width, height]) / 2


def layers(space, choices):
    names = [name.removesuffix("/op") for name in choices if name.endswith("/op")]
    nodes = [("stem", "stem"), ("output", "output"), *((name, choices[f"{name}/op"]) for name in names)]
    edges = [("skip", source, name) for name in names for source in choices.get(f"{name}/skips", [])]
    for before, name in zip(["stem", *names], names, strict=False):
        edges.append(("input", choices.get(f"{name}/input", before), name))
    ends = [("mix", name, "output") for name in names] if space == "text" else [("input", names[-1], "output")]
    return nodes, edges + ends


def edges_in(choices, prefix):
    found = {name: answer for name, answer in choices.items() if name.startswith(f"{prefix}edge_")}
    return [(answer, *name.split("_")[-2:]) for name, answer in found.items() if answer not in ("no", "none")]


def nasbench(_, choices):
    pairs = [pair for _, *pair in edges_in(choices, "")]
    names = {"0": "input", "6": "output"} | {node: f"node_{node}" for node, _ in pairs if node != "0"}
    nodes = [(name, choices.get(f"{name}/op", name)) for name in names.values()]
    return nodes, [("skip" if a + b == "06" and len(pairs) > 1 else "input", names[a], names[b]) for a, b in pairs]


def blocks(_, choices):
    nodes, edges = [], []
    for cell in "normal", "reduction":
        nodes += [*zip(BLOCK_STATES, ["last cell", "the cell before", *["add"] * 5], strict=True), ("output", "output")]
        unread = set(BLOCK_STATES)
        for block in range(5):
            for term in f"block_{block}/left", f"block_{block}/right":
                source = f"state_{choices[f'{cell}/{term}/input']}"
                nodes.append((term, choices[f"{cell}/{term}/op"]))
                edges += [("input", source, term), ("input", term, BLOCK_STATES[block + 2])]
                unread.discard(source)
        edges += [("input", state, "output") for state in unread]
    return nodes, edges


def genetic(_, choices):
    nodes, edges = [], []
    for stage in range(3):
        inner = {f"node_{number + 1}" for number in range(stage + 3)}
        pairs = [(f"node_{a}", f"node_{b}") for _, a, b in edges_in(choices, f"stage_{stage}/")]
        nodes += [("input", "input"), *((name, "conv5") for name in [*inner, "output"])]
        edges += [("input", *pair) for pair in pairs]
        edges += [("input", "input", name) for name in inner - {b for _, b in pairs}]
        edges += [("input", name, "output") for name in inner - {a for a, _ in pairs}]
    return nodes, edges


def motifs(space, choices):
    used = {answer: 4 for answer in choices.values() if answer.startswith("motif")}
    sizes = {"cell": 11 if space == "flat" else 5} | used
    nodes = [(f"node_{number}", str(number)) for size in sizes.values() for number in range(size)]
    return nodes, [(op, f"node_{a}", f"node_{b}") for name in sizes for op, a, b in edges_in(choices, f"{name}/")]


EXPECTED = {"nasbench": nasbench, "nasnet": blocks, "micro": blocks, "genetic": genetic}
EXPECTED |= {"text": layers, "macro": layers, "flat": motifs, "hierarchical": motifs}


def assert_drawn(architecture, choices):
    nodes, edges = EXPECTED[architecture.space](architecture.space, choices)
    assert read_back(architecture) == (sorted(nodes), sorted(edges))


def assert_legible(architecture):
    picture = picture_of(architecture)
    labels = [mark.bounds for mark in picture.marks if isinstance(mark, Label) and mark.text]
    assert all(a.left > 0 and a.top > 0 and a.right < picture.width and a.bottom < picture.height for a in labels)
    for a, b in combinations(labels, 2):
        assert a.right <= b.left or b.right <= a.left or a.bottom <= b.top or b.bottom <= a.top


@pytest.mark.parametrize("space", ["text", *IMAGE_SPACES])
def test_random_architectures_are_drawn_exactly_and_legibly(space):
    settings = NetworkSettings(layers=9)
    decisions = text_decisions(9, 5) if space == "text" else image_space(space, settings).decisions
    for genes in decisions.uniform(12, np.random.default_rng(0)):
        architecture = from_genes(space, genes, settings)
        assert_drawn(architecture, decisions.choices(architecture.genes))
        assert_legible(architecture)


@pytest.mark.parametrize("depth", [1, 128])
@pytest.mark.parametrize("space", ["text", "macro"])
def test_the_shallowest_and_the_deepest_stacks(space, depth):
    """The choices are made up here, as recording a space of 128 layers is slow."""
    rng, choices, rows = np.random.default_rng(depth), {}, []
    names = ["stem", *(f"layer_{index}" for index in range(depth))]
    for index, name in enumerate(names[1:]):
        back, bits = rng.integers(max(1, min(index, 5))), rng.integers(2, size=index)
        earlier = names[1:] if space == "text" else names
        choices[f"{name}/skips"] = [earlier[place] for place in np.flatnonzero(bits)]
        if space == "text":
            choices |= {f"{name}/input": names[index - back], f"{name}/op": OPERATIONS[index % 8]}
            rows += [back, index % 8, *bits]
        else:
            choices[f"{name}/op"] = "sep3"
            rows += [1, *bits]
    architecture = from_notation(space, " ".join(map(str, rows)))
    assert_drawn(architecture, choices)
    assert_legible(architecture)


def test_an_index_outside_the_window_is_drawn_as_the_previous_layer():
    assert ("input", "layer_0", "layer_1") in read_back(from_notation("text", "0 5\n3 7 0"))[1]


def test_a_users_names_stay_text(tmp_path):
    choices = {"<script>alert(1)</script>": "$x$", "bad\x00 $\\frac$": ["a&b", "宽度"], "W" * 200: []}
    architecture = OwnArchitecture.from_choices('"><script>.py:build', choices)
    root = ElementTree.fromstring(svg(architecture))
    assert {element.tag.partition("}")[2] for element in root.iter()} == {"svg", "rect", "text"}
    assert {"<script>alert(1)</script>", "$x$", "skips: a&b, 宽度", "skips: none"} <= set(root.itertext())
    assert_legible(architecture)
    # As a formula, $\frac$ would raise.
    assert Image.open(draw(architecture, tmp_path / "own.png")).format == "PNG"


def test_the_committed_pictures_are_what_the_script_draws_without_tensorflow(tmp_path):
    command = [sys.executable, "-X", "importtime", ROOT / "scripts" / "draw_pictures.py", tmp_path]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "matplotlib" in imports
    assert not {"tensorflow", "keras"} & set(imports)
    assert len(list(tmp_path.iterdir())) == 11
    for path in tmp_path.iterdir():
        assert list(ElementTree.parse(path).getroot().itertext()) == list(
            ElementTree.parse(ROOT / "imgs" / path.name).getroot().itertext()
        )


@pytest.mark.parametrize("name", ["cell.svg", "cell.PNG"])
def test_show_draws_and_replaces_its_own_drawing_with_the_same_bytes(name, tmp_path, capsys):
    file = tmp_path / "new" / name
    main(["show", "resnet", "--width=4", "--layers=1", "--size=4", "--draw", str(file), "--json"])
    assert json.loads(capsys.readouterr().out)["drawing"] == str(file)
    first = file.read_bytes()
    assert first.startswith(b"<svg" if name.endswith("svg") else b"\x89PNG")
    archscout.show("resnet", width=4, layers=1, size=4, draw=file)
    assert file.read_bytes() == first


@pytest.mark.parametrize(
    ("file", "message"), [("a.pdf", ".svg or .png"), ("mine.svg", "not a drawing"), ("mine.svg/a.png", "not a folder")]
)
def test_a_bad_place_is_refused(file, message, tmp_path):
    (tmp_path / "mine.svg").write_text("<svg/>")
    with pytest.raises(archscout.UserError, match=message):
        archscout.show("ARC-I", draw=tmp_path / file)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<svg/>"]


def test_a_run_over_a_function_is_drawn_without_running_it(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("raise SystemExit('It was run.')")
    space = f"{tmp_path / 'mine.py'}:build"
    stored = {"format_version": 1, "space": space, "choices": {"activation": "gelu"}}
    (tmp_path / "architecture.json").write_text(json.dumps(stored))
    (tmp_path / "settings.yml").write_text(json.dumps({"data": "demo-images", "space": space}))
    (tmp_path / "journal.jsonl").touch()
    main(["show", str(tmp_path), "--draw", str(tmp_path / "own.svg")])
    assert capsys.readouterr().out == "activation: gelu\n"
    drawing = (tmp_path / "own.svg").read_text()
    assert ">gelu<" in drawing and ">mine.py:build<" in drawing
    assert str(tmp_path) not in drawing
