"""What decides around the policy: paths, arrival, recovery and the ride."""
