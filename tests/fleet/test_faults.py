from benchmarks import faults
from tests.fleet.harness import Fleet


def test_one_fault_of_each_kind_breaks_no_promise():
    with Fleet(**faults.SETTINGS) as fleet:
        report = faults.run(fleet, len(faults.FAULTS), seed=3)
    assert report["messages kept"] and report["messages erased"]
    assert report["broken"] == dict.fromkeys(report["broken"], 0)
