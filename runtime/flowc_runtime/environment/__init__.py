"""Variables, secrets and certificates: what a run takes from its process."""
