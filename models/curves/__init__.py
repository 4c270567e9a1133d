"""PD curves: the hazard that turns a PD into cumulative PDs by month, and its fit."""
