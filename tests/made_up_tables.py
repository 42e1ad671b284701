"""Small benchmark tables in the published layouts, whose every accuracy a test can work out."""

import base64
import json
import struct
from itertools import product

OPERATIONS_201 = "none", "skip_connect", "nor_conv_1x1", "nor_conv_3x3", "avg_pool_3x3"
RUN_OFFSETS = -0.75, 0.25, 0.5


def macro_accuracy(key):
    """Later layers matter more, so no reordering of the layers goes unnoticed."""
    return 60 + sum((layer + 1) * int(digit) for layer, digit in enumerate(key)) / 2


def macro_networks(digits="012", layers=3, field="test_acc"):
    keys = ["".join(key) for key in product(digits, repeat=layers)]
    return {key: {field: [macro_accuracy(key) + offset for offset in RUN_OFFSETS], "flops": 1} for key in keys[::-1]}


def write_macro(path, networks=None):
    path.write_text(json.dumps(macro_networks() if networks is None else networks))
    return path


def cell_201(genes):
    a, b, c, d, e, f = (OPERATIONS_201[gene] for gene in genes)
    return f"|{a}~0|+|{b}~0|{c}~1|+|{d}~0|{e}~1|{f}~2|"


def text_201():
    """The 64 cells of the first two operations. A cell's index is its genes, read as a binary number."""
    lines = ["index,cell,cifar10_test_200ep,cifar10_test_12ep,cifar10_valid_12ep,imagenet16_120_test_12ep"]
    for index, genes in enumerate(product(range(2), repeat=6)):
        lines.append(f"{index},{cell_201(genes)},{30.5 + index},{20.5 + index},{90.5 - index},{2.5 + index}")
    return "\n".join(lines) + "\n"


def record_101(key, epochs, validation, test):
    """The metrics are put together by protobuf's wire rules, independently of the reader's schema."""

    def double(field, value):
        return bytes([field << 3 | 1]) + struct.pack("<d", value)

    def evaluation(progress):
        values = epochs * progress, 900 * progress, progress, validation * progress, test * progress
        body = b"".join(double(field, value) for field, value in enumerate(values, 1))
        return bytes([1 << 3 | 2, len(body)]) + body

    metrics = b"".join(map(evaluation, (0, 0.5, 1))) + bytes([2 << 3, 99]) + double(3, 1000)
    return json.dumps([key, epochs, "0100", "input,output", base64.b64encode(metrics).decode()]).encode()


def write_records(path, records):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in records:
            writer.write(record)
    return path
