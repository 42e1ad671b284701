"""The entry point of run_search_arc_multi_path.sh: `archscout search --nni`, which also takes ENAS-NLP's flags."""

import json
import os
import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from archscout.cli.main import app, run_command, search
from archscout.cli.options import RunOptions, split_assignment
from archscout.data.datasets import is_named
from archscout.data.named import named_set
from archscout.data.text.vectors import VECTOR_NAMES
from archscout.errors import UserError

_DEMO_TIME = "2m"
_PUBLISHED_STRIDE = 32
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError("give true or false")
    return _TRUTHS[text.lower()]


def _drop_rate(keep: str) -> float:
    if not 0 < float(keep) <= 1:
        raise ValueError("a keep probability is above 0 and at most 1")
    return round(1 - float(keep), 12)


def _vectors(name: str) -> str:
    if name.lower() not in VECTOR_NAMES:
        raise ValueError("give glove or none, or a file with --vectors")
    return name


@dataclass(frozen=True)
class Flag:
    """A flag's counterpart is a `setting`, or the `only` value that describes archscout, or it has a `refusal`."""

    setting: str | None = None
    parse: Callable[[str], Any] = str
    only: Any = None
    refusal: str | None = None


FLAGS = {
    # `_choose_data` reads these four together.
    "dataset": Flag(),
    "is_binary": Flag(parse=_truth),
    "class_num": Flag(parse=int),
    "data_path": Flag(parse=Path),
    "max_input_length": Flag("corpus.max_length", int),
    "train_ratio": Flag("corpus.train_share", float),
    "valid_ratio": Flag("corpus.validation_share", float),
    "min_count": Flag("corpus.min_count", int),
    "embedding_model": Flag("vectors", _vectors),
    "batch_size": Flag("training.batch_size", int),
    "num_epochs": Flag("rounds", int),
    "output_dir": Flag("out"),
    "child_out_filters": Flag("network.width", int),
    "child_num_layers": Flag("network.layers", int),
    "child_optim_algo": Flag("training.optimizer"),
    "child_lr_max": Flag("training.max_rate", float),
    "child_lr_min": Flag("training.min_rate", float),
    "child_lr_T_0": Flag("training.period", float),
    "child_lr_T_mul": Flag("training.period_growth", float),
    "child_l2_reg": Flag("training.l2", float),
    "child_grad_bound": Flag("training.gradient_bound", float),
    "child_keep_prob": Flag("network.head_dropout", _drop_rate),
    "embed_keep_prob": Flag("network.embedding_dropout", _drop_rate),
    "lstm_o_keep_prob": Flag("network.gru_dropout", _drop_rate),
    "attention_keep_prob": Flag("network.attention_dropout", _drop_rate),
    "lstm_x_keep_prob": Flag(parse=float, only=1.0),
    "lstm_h_keep_prob": Flag(parse=float, only=1.0),
    "child_lr_decay_scheme": Flag(only="cosine"),
    "child_num_branches": Flag(parse=int, only=8),
    "multi_path": Flag(parse=_truth, only=True),
    "is_mask": Flag(parse=_truth, only=True),
    "all_layer_output": Flag(parse=_truth, only=True),
    "output_linear_combine": Flag(parse=_truth, only=True),
    "sliding_window": Flag(parse=_truth),  # Long texts always go through the window; this makes windows overlap.
    "positional_encoding": Flag(parse=_truth, only=False),
    "reset_output_dir": Flag(parse=_truth, only=False, refusal="a run is never deleted or overwritten"),
    "pool_step": Flag(refusal="every layer keeps the text's length"),
    "controller_train_steps": Flag(refusal="use --set round.candidates=N; each 20 make one update"),
}


def translate(arguments: Sequence[str]) -> dict[str, Any] | None:
    """The arguments for the `search` command that mean the same, or None if help is wanted."""
    values, rest = _take_flags(arguments)
    if {"--help", "-h"} & set(rest):
        return None
    # This also refuses unknown options by name.
    given = dict(app.parse_args(["search", *rest], exit_on_error=False, print_error=False)[1].arguments)
    options = given.get("options") or RunOptions()
    named = {name for name, value in (given | asdict(options)).items() if value is not None}
    assigned = dict(map(split_assignment, options.assignments or []))
    from_flags = {setting: value for name, value in values.items() if (setting := FLAGS[name].setting)}
    if values.get("sliding_window"):
        from_flags["corpus.stride"] = _PUBLISHED_STRIDE
    for name in values:
        if (setting := FLAGS[name].setting) and (setting in assigned or setting.rpartition(".")[2] in named):
            raise UserError(f"--{name} sets {setting}, and so does another option. Keep one.")
    positional = given.get("data") or assigned.get("data")
    data = _choose_data(values, positional and str(positional), default=None if options.config else "demo")
    if data == "demo" and not {*named, *assigned, *from_flags} & {"time", "trials", "rounds", "config"}:
        from_flags["time"] = _DEMO_TIME
    assignments = [
        *(options.assignments or []),
        *(f"{name}={json.dumps(value)}" for name, value in from_flags.items()),
    ]
    return given | {"data": data, "options": replace(options, assignments=assignments), "nni": True}


def main() -> None:
    if (arguments := translate(sys.argv[1:])) is None:
        app.help_print(["search"])
        print("This script adds --nni, and also takes ENAS-NLP's flags. docs/settings.md lists them.")
    else:
        search(arguments.pop("data"), **arguments)


def _take_flags(arguments: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """Flags come as --name=value or --name value, and true-or-false ones also as --name and --noname."""
    values, rest, queue = {}, [], deque(arguments)
    while queue:
        argument = queue.popleft()
        name, equals, text = argument.removeprefix("--").partition("=")
        if name.startswith("no") and name[2:] in FLAGS and FLAGS[name[2:]].parse is _truth and not equals:
            name, equals, text = name[2:], "=", "false"
        if not argument.startswith("--") or name not in FLAGS:
            rest.append(argument)
            continue
        flag = FLAGS[name]
        if not equals and flag.parse is _truth:
            text = queue.popleft() if queue and queue[0].lower() in _TRUTHS else "true"
        elif not equals:
            text = queue.popleft() if queue and not queue[0].startswith("--") else ""
        values[name] = _checked(name, flag, text)
    return values, rest


def _checked(name: str, flag: Flag, text: str) -> Any:
    if not text and not flag.refusal:
        raise UserError(f"--{name} needs a value.")
    try:
        value = flag.parse(text)
    except ValueError as error:
        raise UserError(f"--{name}={text} is not accepted: {error}.") from error
    if (flag.refusal or flag.only is not None) and value != flag.only:
        reason = flag.refusal or f"the only value that describes it is {str(flag.only).lower()}"
        raise UserError(f"--{name}={text} has no counterpart in archscout: {reason}.")
    return value


def _choose_data(values: dict[str, Any], positional: str | None, default: str | None) -> str | None:
    if positional and "dataset" in values:
        raise UserError(f"The data is named twice, as {positional} and by --dataset. Keep one.")
    about_data = values.keys() & {"is_binary", "class_num", "data_path"}
    name = positional or values.get("dataset") or ("sst" if about_data else default)
    if name is None or (positional and not is_named(name) and not about_data):
        return name
    name = named_set(name).name
    if values.get("is_binary"):
        name = "sst-b" if name == "sst" else name
    classes = len(named_set(name).label_names)
    if values.get("is_binary", classes == 2) != (classes == 2):
        raise UserError(f"--is_binary={str(values['is_binary']).lower()} does not fit {name}, with {classes} classes.")
    if values.get("class_num", classes) != classes:
        raise UserError(f"--class_num={values['class_num']} does not fit {name}, which has {classes} classes.")
    if folder := values.get("data_path"):
        if not (name.startswith("sst") and folder.absolute().name == "sst" and folder.is_dir()):
            raise UserError(f"--data_path={folder} must be an existing folder named sst, with --dataset=sst.")
        os.environ["ARCHSCOUT_DATA"] = str(folder.absolute().parent)
    return name


if __name__ == "__main__":
    run_command(main)
