"""After recovery: abundance, report, review and exports."""
