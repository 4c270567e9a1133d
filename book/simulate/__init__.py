"""A simulated lender, whose every application has a known true PD."""

from book.simulate.lender import Lender
from book.simulate.project import write_project
from book.simulate.simulated import Simulated, simulate

__all__ = ["Lender", "Simulated", "simulate", "write_project"]
