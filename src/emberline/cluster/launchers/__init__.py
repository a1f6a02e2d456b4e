"""What provides hosts: this machine, or a Ray cluster."""
