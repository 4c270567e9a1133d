"""The rules that a delivery must pass. Each module yields findings, and changes nothing."""
