from benchmarks import faults


def test_one_fault_of_each_kind_breaks_no_promise():
    kinds = [kind for kind in faults.FAULTS if kind != "fill the disk"]  # which takes root
    with faults.SkewedFleet(**faults.SETTINGS) as fleet:
        report = faults.run(fleet, len(kinds), seed=3, kinds=kinds)
    assert report["messages kept"] and report["messages erased"] and report["documents replaced or deleted"]
    assert report["broken"] == dict.fromkeys(report["broken"], 0)
