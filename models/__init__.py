"""From examples to PDs: preprocessing, architectures, calibration, bundles and the registry."""
