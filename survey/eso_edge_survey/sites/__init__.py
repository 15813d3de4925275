"""Sites and deployments: what they are, and how `sites.csv` is read."""
