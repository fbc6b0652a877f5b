"""A module per feature. Each function takes a `Job`, and runs in a process of its own.

- `prepare` writes the data and times the yardsticks;
- `python` and `numpyro` measure that way of running ours.

Heavy imports wait inside the functions, so that no cold time includes a peer's.
"""
