"""Learning in service: wear, bias, and better models from the history."""
