"""What each step holds in memory, so that a job too large is refused before it starts."""

from bayesclust_jax.machine import available_bytes, require_memory
from bayesclust_jax.nsc.blocks import GROUP, MAX_WIDTH
from bayesclust_jax.nsc.inputs import Training

SCORE_BYTES = 96  # for a gene's score in a class: its moments, scale, rank and their copies
MAX_THREADS = 8


def part_bytes(training: Training) -> int:
    """For the centroids of all the samples, or of one fold's."""
    (num_samples, num_genes), num_classes = training.x.shape, len(training.classes)
    return num_classes * (SCORE_BYTES * num_genes + 16 * num_samples)


def require_centroids(training: Training) -> None:
    (num_samples, num_genes), num_classes = training.x.shape, len(training.classes)
    require_memory(
        part_bytes(training) + 32 * num_samples * min(num_genes + 64, MAX_WIDTH),
        f"Centroids of {num_classes:,} classes, {num_genes:,} genes and {num_samples:,} samples",
        "Check that y holds classes; merge some, or use fewer genes or samples.",
    )


def require_scores(num_samples: int, num_thresholds: int, num_classes: int) -> None:
    require_memory(
        24 * num_samples * max(num_thresholds, GROUP) * num_classes,
        f"Scoring {num_samples:,} samples in {num_classes:,} classes at {num_thresholds:,} "
        f"threshold{'s' * (num_thresholds > 1)}",
        "Lower num_thresholds, or list fewer thresholds."
        if num_thresholds > GROUP
        else "Give fewer samples at a time.",
    )


def require_folds(training: Training, num_folds: int) -> None:
    """Each fold keeps its rows, and each gene's peak."""
    num_samples, num_genes = training.x.shape
    require_memory(
        num_folds * (8 * num_samples + 16 * num_genes + 300),
        f"{num_folds:,} folds of {num_samples:,} samples and {num_genes:,} genes",
        "Ask for fewer with cv or num_folds.",
    )


def require_runs(num_runs: int, num_confusions: int, num_fold_rows: int) -> None:
    """Each run of a comparison has a generator, confusion matrices' cells and its folds' rows."""
    each = 2000 + 24 * num_confusions + 8 * num_fold_rows
    require_memory(num_runs * each, f"Comparing over {num_runs:,} runs", "Lower num_runs.")


def num_threads(training: Training, parts_each: int) -> int:
    """How many batches of folds fit in half the memory, side by side."""
    return max(1, min(MAX_THREADS, available_bytes() // (2 * parts_each * part_bytes(training))))
