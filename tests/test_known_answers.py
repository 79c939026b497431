"""Small inputs with stated results, which the library and the reference must both give."""

import json
from pathlib import Path

import numpy as np
import pytest

import simdpool
from tests.cases import FUNCTIONS
from tests.checks import assert_same
from tests.reference import Pooling

ANSWERS = json.loads(Path(__file__).with_name("known-answers.json").read_text())
OPERATOR_OF = {function: operator for operator, function in FUNCTIONS.items()}

each_answer = pytest.mark.parametrize("answer", ANSWERS, ids=lambda answer: answer["name"])


def array(answer, field):
    value = answer[field]
    if isinstance(value, dict):
        return np.full(value["shape"], value["fill"], answer["dtype"])
    return np.array(value, np.float64).astype(answer["dtype"])


@each_answer
def test_reference(answer):
    pooling = Pooling(OPERATOR_OF[answer["call"]], array(answer, "x"), **answer["args"])
    y = (
        pooling.backward(array(answer, "grad")).astype(answer["dtype"])
        if "grad" in answer
        else pooling.values()
    )
    assert_same(y, array(answer, "y"))
    if "indices" in answer:
        assert pooling.indices().tolist() == answer["indices"]


@each_answer
def test_library(answer, isa):
    x, function = array(answer, "x"), getattr(simdpool, answer["call"])
    if "grad" in answer:
        y = getattr(simdpool, OPERATOR_OF[answer["call"]])(**answer["args"]).backward(
            array(answer, "grad"), x
        )
    else:
        y = function(x, **answer["args"])
    assert_same(y, array(answer, "y"))
    if "indices" in answer:
        y, indices = function(x, **answer["args"], return_indices=True)
        assert_same(y, array(answer, "y"))
        assert_same(indices, np.array(answer["indices"], np.int64))
