"""The JSON that the page draws. Values are metric, and words are in the shop's units and time."""
