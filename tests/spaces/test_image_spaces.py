import json
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archscout.networks.program import shapes_into
from archscout.networks.units import Add, Concatenate, Conv, Dense, Depthwise, Drop, Norm, Pool
from archscout.spaces.architectures import from_notation, read_architecture, references
from archscout.spaces.images import image_space
from archscout.spaces.settings import IMAGE_SPACES, PUBLISHED_SIZES, ImageSpaceSettings, NetworkSettings
from archscout.spaces.trained import TrainedImageNetwork, network_from_stored
from archscout.spaces.usage import unused_settings
from archscout.training.named_weights import NamedWeights
from archscout.training.recipe import Recipe


def published(name, shape=(32, 32, 3), **changes):
    architecture = read_architecture(name)
    sizes = architecture.within(PUBLISHED_SIZES[architecture.space].model_copy(update=changes))
    return image_space(architecture.space, sizes, shape).program(architecture.genes)


def made_by(program, kind):
    return [step for step in program.steps if isinstance(step.made_by, kind)]


def drawn(space, count, seed=0):
    return space.decisions.uniform(count, np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("name", "decisions", "size"),
    [
        ("nasnet", 40, 720**4 * 56**10),
        ("micro", 40, (720**2 * 5**10) ** 2),
        ("genetic", 19, 2**19),
        ("nasbench", 26, 2**21 * 3**5),
        ("flat", 55, 6**10 * 7**45),
        ("hierarchical", 46, 6**22 * 7**24),
        ("macro", 24, 6**12 * 2**66),
    ],
)
def test_the_spaces_have_their_published_sizes(name, decisions, size):
    space = image_space(name, PUBLISHED_SIZES[name]).decisions
    assert (len(space.decisions), space.option_counts.astype(object).prod()) == (decisions, size)


@pytest.mark.parametrize("name", IMAGE_SPACES)
@settings(max_examples=15)
@given(
    st.builds(
        ImageSpaceSettings,
        layers=st.integers(1, 3),
        width=st.sampled_from([4, 12, 20]),
        form=st.sampled_from(["full", "shareable"]),
        stem_stride=st.sampled_from([1, 2, 5, 16]),
        auxiliary_weight=st.just(0.4),
    ),
    st.tuples(*[st.integers(1, 12) | st.integers(1, 512)] * 2, st.sampled_from([1, 3])),
    st.integers(0, 1000),
)
def test_shapes_fit_at_any_size(name, sizes, shape, seed):
    space = image_space(name, sizes, shape, classes=7)
    program = space.program(drawn(space, 1, seed)[0])
    assert {head.shape for head, _ in program.heads} == {(7,)}
    assert min(min(step.shape) for step in program.steps) >= 1
    assert all(len(set(shapes_into(step))) == 1 for step in made_by(program, Add))
    assert all(len({shape[:2] for shape in shapes_into(step)}) == 1 for step in made_by(program, Concatenate))


@pytest.mark.parametrize("name", IMAGE_SPACES)
def test_a_shared_name_means_one_operation(name):
    space = image_space(name, ImageSpaceSettings(layers=6 if name == "macro" else 1, width=12, form="shareable"))
    meanings = defaultdict(set)
    for genes in drawn(space, 20):
        for step, weights in space.program(genes).weights_of.items():
            for key, weight in weights.items():
                # Only Nasbench's channels vary, and there the narrower weights are a slice of the wider.
                meanings[key].add(weight.shape[:-2] if name == "nasbench" else (step.made_by, weight, step.shape))
    assert [key for key, found in meanings.items() if len(found) > 1] == []


@pytest.mark.parametrize("name", IMAGE_SPACES)
def test_a_setting_has_an_effect_unless_it_is_listed_as_unused(name):
    changes = {"layers": 4, "width": 8, "head_dropout": 0.2, "form": "shareable", "stem_stride": 2}
    changes |= {"drop_path": 0.2, "auxiliary_weight": 0.3}
    assert changes.keys() == ImageSpaceSettings.model_fields.keys()

    def outline(**change):
        sizes = NetworkSettings(**{"layers": 3 if name == "macro" else 1, "width": 4} | change)
        genes = next(iter(references(name, sizes).values())).genes
        return [(step.made_by, step.shape) for step in image_space(name, sizes).program(genes).steps]

    usual = outline()
    ignored = {setting for setting, value in changes.items() if outline(**{setting: value}) == usual}
    assert ignored == unused_settings(name) & changes.keys()


def test_a_stored_network_predicts_the_same_twice_though_it_has_dropout():
    sizes = NetworkSettings(width=4, head_dropout=0.5)
    network = TrainedImageNetwork.untrained("genetic", sizes, read_architecture("genetic-chain").genes, (5, 3, 1), 3)
    facts, arrays = network.stored()
    back = network_from_stored(json.loads(json.dumps(facts)), arrays)
    assert (back.architecture, back.shape) == (read_architecture("genetic-chain"), (5, 3, 1))
    images = np.random.default_rng(0).standard_normal((4, 5, 3, 1), np.float32)
    logits = network.keras_model()(images).numpy()
    assert logits.std(0).all()
    np.testing.assert_array_equal(back.keras_model()(images), logits)


def test_drop_path_grows_with_the_cell_and_spares_the_identity():
    drops = made_by(published("NASNet-A"), Drop)
    assert len(drops) == 18 * 8 + 2 * 9
    assert all(step.made_by.path and ".id." not in step.name for step in drops)
    rates = sorted({step.made_by.rate for step in drops})
    assert rates == pytest.approx([0.4 * cell / 20 for cell in range(1, 21)])


def test_the_auxiliary_head_follows_the_twelfth_normal_cell():
    program = published("NASNet-A")
    (_, main), (_, auxiliary) = program.heads
    assert (main, auxiliary) == (1, 0.4)
    # The published head has 1,631,498, as it reads six states of 64 channels where this cell leaves five unused.
    assert program.parameters - program.for_prediction.parameters == 1_631_498 - 64 * 128
    (pooled,) = (step for step in made_by(program, Pool) if step.name.startswith("auxiliary"))
    assert pooled.inputs[0].inputs[0].name.startswith("cell_12.output")
    assert len(published("NASNet-A", (8, 8, 1)).heads) == 1


def test_no_operation_strides_in_a_shareable_cell():
    def strided(form):
        steps = made_by(published("NASNet-A", form=form), Pool | Depthwise)
        return [step for step in steps if ".block_" in step.name and step.made_by.stride > 1]

    assert (len(strided("full")), strided("shareable")) == (2 * 7, [])


def test_genetic_has_5x5_kernels_and_a_relu_after_its_dense_layer():
    program = published("genetic-chain")
    assert {step.made_by.size for step in made_by(program, Conv)} == {(5, 5)}
    assert [step.made_by for step in made_by(program, Dense)] == [Dense(1024, relu=True), Dense(10)]
    assert [step.inputs[0].made_by for step in made_by(program, Drop)] == [Dense(1024, relu=True)]


def test_motif_networks_keep_their_width_between_cells_and_average_where_they_say_so():
    program = published("hierarchical")
    between = [step for step in made_by(program, Norm) if step.name.startswith("before_cell")]
    assert [step.shape for step in between] == [(32, 32, 64), *[(16, 16, 128)] * 2, *[(8, 8, 256)] * 2]
    pools = {(step.name.split(".")[-2], step.made_by.kind) for step in made_by(program, Pool)}
    assert pools == {("avg", "average"), ("max", "max")}


@pytest.mark.parametrize(("name", "start"), [("hierarchical", 1), ("flat-chain", 1), ("resnet", 0)])
def test_offsets_start_at_one_only_in_the_deep_motif_networks(name, start):
    weights = published(name, layers=1, width=4, form="shareable").weights
    offsets = NamedWeights(Recipe(), 0).take({key: weights[key] for key in weights if key.endswith("/beta")})
    assert set(np.concatenate(list(offsets.values()))) == {start}


@pytest.mark.parametrize("form", ["full", "shareable"])
def test_each_macro_operation_is_its_own(form):
    space = image_space("macro", ImageSpaceSettings(layers=1, width=8, form=form))
    programs = [space.program(np.array([operation])) for operation in range(6)]
    common = (27 * 8 + 16) + (64 + 16) + 90
    own = [9 * 64 + 16, 9 * 8 + 64 + 16, 25 * 64 + 16, 25 * 8 + 64 + 16, 0, 0]
    assert [program.parameters - common for program in programs] == own
    assert [made_by(program, Pool)[0].made_by.kind for program in programs[4:]] == ["average", "max"]


def test_macro_adds_skips_for_the_search_and_concatenates_them_for_retraining():
    genes = from_notation("macro", "0\n0 0\n0 1 0").genes  # The last layer also reads the stem.
    joined = {}
    for form, kind in ("shareable", Add), ("full", Concatenate):
        program = image_space("macro", ImageSpaceSettings(layers=3, width=4, form=form)).program(genes)
        (step,) = (step for step in made_by(program, kind) if step.name.startswith("layer_"))
        joined[form] = step.shape, step.inputs[1].name
    assert joined == {
        "shareable": ((8, 8, 4), "before_layer_2.stem.norm_0"),
        "full": ((8, 8, 32), "before_layer_2.stem.norm_0"),
    }


@pytest.mark.parametrize(
    ("name", "old", "new", "same"),
    [
        ("NASNet-A", "sep5(0)+sep3(1)", "sep3(1)+sep5(0)", True),
        ("NASNet-A", "sep5(0)+sep3(1)", "sep3(0)+sep5(1)", False),
        ("hierarchical", "mdcdss", "iiiiii", True),  # The cell does not use motif 2.
        ("hierarchical", "mcsdcm", "iiiiii", False),
        ("genetic-zeros", "0-00 ", "1-00 ", False),
    ],
)
def test_the_id_follows_only_what_has_an_effect(name, old, new, same):
    one = read_architecture(name)
    other = from_notation(one.space, one.text().replace(old, new))
    identity = image_space(one.space, ImageSpaceSettings()).decisions.architecture_id
    assert one != other
    assert (identity(one.genes) == identity(other.genes)) == same


def test_a_genetic_stage_of_three_nodes_has_six_distinct_forms():
    decisions = image_space("genetic", ImageSpaceSettings()).decisions
    codes = (np.array([*bits, *[0] * 16]) for bits in np.ndindex(2, 2, 2))
    assert len(set(map(decisions.architecture_id, codes))) == 6
