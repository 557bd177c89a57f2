"""A small rendered drive with known answers, for the demo and the tests."""

from roadgaze.simulate.scenario import Scenario
from roadgaze.simulate.simulation import Simulation, simulate

__all__ = ["Scenario", "Simulation", "simulate"]
