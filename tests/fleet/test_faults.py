from benchmarks import faults


def test_one_fault_of_each_kind_breaks_no_promise():
    kinds = [kind for kind in faults.FAULTS if kind != "fill the disk"]  # which takes root
    with faults.SkewedFleet(**faults.SETTINGS) as fleet:
        report = faults.run(fleet, len(kinds), seed=3, kinds=kinds)
    for figure in ("messages kept", "messages erased", "scopes erased", "documents replaced or deleted"):
        assert report[figure], figure
    assert report["broken"] == dict.fromkeys(report["broken"], 0)
