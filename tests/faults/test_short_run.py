"""A short fault run: one fault of each kind."""

from benchmarks.faults.plan import KINDS
from benchmarks.faults.run import Options, run


def test_one_fault_of_each_kind_breaks_no_promise(tmp_path):
    report = run(tmp_path, Options(seed=1, faults=len(KINDS), applications=4, gap=0.8, patience=150), print)
    assert report.passed, f"{report}\nThe logs are in {tmp_path / 'logs'}"
    assert set(report.dealt) == set(KINDS)
    assert min(report.during_syncs, report.muted, report.refused) > 0
    assert min(report.verdict.handovers, report.verdict.heals) > 0
