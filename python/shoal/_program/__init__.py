"""What only a user's own program needs: its client, variables, loops and estimator."""
