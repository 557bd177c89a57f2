import polars as pl
import pytest

import roadgaze.simulate as simulator
from roadgaze.simulate import Scenario, Simulation


@pytest.fixture(autouse=True)
def small_and_short(monkeypatch):
    scenario = Scenario((320, 180), fps=10, start_s=13, duration_s=7)
    monkeypatch.setattr(simulator, "simulate", lambda: Simulation(scenario))


def test_the_demo_ends_in_a_report_of_the_missed_cyclist_and_can_run_again(roadgaze, tmp_path):
    out = tmp_path / "demo"
    done = roadgaze("demo", "-o", out)
    assert (done.status, (out / "report.html").as_uri() in done.out) == (0, True)
    events = pl.read_csv(out / "simulated" / "events.csv")
    assert events.filter(event="missed_object")["object_id"].to_list() == ["cyclist"]
    assert events.filter(event="attention_gap")["target"].to_list() == ["speedometer"]

    def stamps():
        return {path: path.stat().st_mtime_ns for path in out.rglob("[!.]*.*")}

    before = stamps()
    assert out / "simulated" / "attention.mp4" in before
    assert (roadgaze("demo", "-o", out).status, stamps()) == (0, before)
