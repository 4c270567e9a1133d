"""A simulated lender, whose every application has a known true PD."""

from spillover.simulation.project import write_project
from spillover.simulation.scenario import Scenario
from spillover.simulation.simulated import Simulated, simulate

__all__ = ["Scenario", "Simulated", "simulate", "write_project"]
