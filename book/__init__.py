"""The lender's data: settings, table contracts, reading, validation, stored versions and the simulator."""

from book import offline

offline.switch_off_telemetry()
