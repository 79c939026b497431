"""The benchmark harness, untimed: its problems are right, and it refuses what is not."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from bench import __main__ as command
from bench import floor, measure, ours, peers, report, sweep, timing
from bench.case import OPS, SUITES, Case, load_suite
from bench.problem import Contestant, Problem
from bench.random_cases import random_cases, varied

SMALL = "max f32 channels_last channels=8 size=12x12 kernel=3x3 stride=2x2 padding=1x1"


@pytest.fixture(autouse=True)
def no_clock(monkeypatch):
    """Every turn makes its call once and reports one millisecond."""

    def take_turn(call, seconds=0):
        call()
        return 1e-3

    monkeypatch.setattr(timing, "take_turn", take_turn)


@pytest.fixture
def faulty_simdpool(monkeypatch):
    """simdpool, but for the last element of its last result."""
    honest = ours.contestant

    def contestant(problem):
        entry = honest(problem)

        def run():
            entry.run()
            problem.writes[-1].flat[-1] += 1

        return replace(entry, run=run)

    monkeypatch.setattr(ours, "contestant", contestant)


def small_case(op, layout="channels_last"):
    return replace(Case.parse(SMALL), op=op, layout=layout)


@pytest.mark.parametrize("layout", ["channels_last", "channels_first"])
@pytest.mark.parametrize("op", OPS)
def test_simdpool_and_the_reference_agree(op, layout):
    problem = Problem(small_case(op, layout))
    assert problem.is_solved_by(ours.contestant(problem))


@pytest.mark.parametrize("op", OPS)
def test_one_wrong_element_is_refused(op, faulty_simdpool):
    with pytest.raises(measure.WrongResultError, match=op):
        measure.measure(small_case(op), [], threads=1, seconds=0)


def test_a_wrong_result_fails_the_commands_and_writes_nothing(faulty_simdpool, tmp_path, capsys):
    assert command.main(["--case", SMALL, "--peers", "none", "--output", str(tmp_path)]) == 1
    assert sweep.main(["--count", "1", "--op", "max", "--dtype", "f32"]) == 1
    assert capsys.readouterr().err.count("WRONG RESULT") == 2
    assert not list(tmp_path.iterdir())


def test_a_wrong_peer_is_left_out(caplog):
    def contestants(problem, threads):
        yield Contestant("peer", "right", list, lambda _: problem.expected)
        yield Contestant("peer", "wrong", list, lambda _: [problem.expected[0] + 1])

    result = measure.measure(Case.parse(SMALL), [peers.Peer("peer", contestants)], threads=1, seconds=0)
    assert list(result.peers) == ["peer right"]
    assert "peer wrong" in caplog.text


def test_a_run_writes_a_table_json_and_a_chart(tmp_path):
    pytest.importorskip("matplotlib")
    assert (
        command.main(["--name", "lenet", "--peers", "numpy", "--seconds", "0", "--output", str(tmp_path)])
        == 0
    )
    run = report.Run.load(tmp_path / "cases-part.json")
    assert [result.case for result in run.results] == [c for c in load_suite("cases") if c.name == "lenet"]
    assert "lenet max f32 channels_first" in (tmp_path / "cases-part.md").read_text()
    assert (tmp_path / "cases-part.png").read_bytes().startswith(b"\x89PNG")


def test_the_headline_is_a_geometric_mean_over_the_best_peers():
    results = [
        measure.Result(small_case("max"), ours=1e-4, floor=1e-4, peers={"a x": 8e-4, "b x": 9e-4}),
        measure.Result(small_case("avg"), ours=2e-4, floor=1e-4, peers={"a x": 9e-4, "b x": 1e-4}),
    ]
    summary = report.summary(report.Run("", "", "", 1, {}, results))
    assert "simdpool**: 2.00x (all 2), 8.00x (max 1), 0.50x (other 1)" in summary
    assert f"1.5 us: 1\n- 0.50x  {results[1].case.label} (b)" in summary


@pytest.mark.parametrize(("microseconds", "behind"), [(106.4, False), (106.6, True)])
def test_behind_allows_five_percent_and_a_fixed_cost(microseconds, behind):
    assert measure.Result(small_case("max"), microseconds * 1e-6, 1e-6, {"a x": 100e-6}).behind == behind


@pytest.mark.parametrize("variant", floor.VARIANTS, ids=str)
def test_the_floor_reads_and_writes_all_but_the_ragged_ends(variant):
    problem = Problem(Case.parse("max u8 channels_first size=256x256 kernel=2x2"))
    x, y, ragged = problem.x.reshape(-1), problem.writes[0].reshape(-1), 1024
    call = floor.variant_call(problem, variant)
    x[:] = 0
    y[:] = 255
    assert call() == 0
    assert np.all(y[ragged:-ragged] != 255)
    for position in range(ragged, x.size - ragged, 61):
        x[position] = 1
        assert call() != 0
        x[position] = 0


@pytest.mark.parametrize("suite", SUITES)
def test_suites_hold_distinct_valid_cases(suite):
    cases = load_suite(suite)
    assert len({case.label for case in cases}) == len(cases) > 0
    for case in cases:
        assert ours.operator(case).output_shape(case.input_shape) == case.output_shape


def test_varied_cases_keep_the_operator_and_repeat_with_their_seed():
    _, cases = command.parse(["--suite", *SUITES, "--vary", "1"])
    originals = [case for suite in SUITES for case in load_suite(suite)]
    assert cases == [varied(case, 1) for case in originals] != [varied(case, 2) for case in originals]
    assert sum(case == original for case, original in zip(cases, originals)) <= 2
    for case, original in zip(cases, originals):
        assert replace(case, channels=original.channels, size=original.size) == original
        assert ours.operator(case).output_shape(case.input_shape) == case.output_shape


def test_the_sweep_repeats_covers_every_operator_and_can_be_rerun():
    cases = list(itertools.islice(random_cases(seed=1), 500))
    assert cases == list(itertools.islice(random_cases(seed=1), 500))
    assert {case.op for case in cases} == set(OPS)
    for case in cases:
        assert Case.parse(case.description) == replace(case, name="")
        assert math.prod(case.output_shape) > 0
