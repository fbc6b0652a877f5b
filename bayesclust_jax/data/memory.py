"""Refuse a table that cannot fit in memory."""

ALWAYS_FITS = 1e8  # bytes


def check_fits(needed: float, job: str) -> None:
    if needed > ALWAYS_FITS:
        from bayesclust_jax.machine import require_memory  # loads JAX, which small tables spare

        require_memory(needed, job, "Keep fewer rows or columns.")
