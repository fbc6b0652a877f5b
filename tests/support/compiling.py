from contextlib import contextmanager

import jax


@contextmanager
def compilations():
    """A list that collects the name of everything compiled meanwhile, in any thread."""
    names = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            names.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
