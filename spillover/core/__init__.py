"""What every layer uses: the project, its settings, errors, the ledger, files and pages."""
