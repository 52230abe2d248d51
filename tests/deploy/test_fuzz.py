from benchmarks.fuzz import STEPS, fuzz


def test_bad_inputs_give_only_safe_twists_and_our_errors():
    seeds = range(300)
    findings, driven = fuzz(seeds)
    assert not {finding.what: finding for finding in findings}
    assert driven > 0.1 * STEPS * len(seeds), "the bad inputs must meet a robot that drives"
