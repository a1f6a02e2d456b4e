"""What can be learned from events: status, findings, reasons, traces and predictions."""
