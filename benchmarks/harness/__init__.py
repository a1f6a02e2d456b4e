"""What compare.py and the workload scripts share."""
