import pytest

from bayesclust_jax.cli.wording import in_options

NAMES = ["id", "time", "seed", "decimal", "separator", "genes_in_rows", "max_steps", "heats"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("needs id= or decimal=','.", "needs --id or --decimal ','."),
        ("pass genes_in_rows=True, or separator=.", "pass --genes-in-rows, or --separator."),
        ("heats must fall.\nRaise max_steps.", "--heats must fall. Raise --max-steps."),
        ("Each time must be a number; see levels= or num_clusters.", None),
        ("seed.csv in a/time=3/: the column's 'seed' or 'id=' is max_steps.txt", None),
    ],
)
def test_only_the_commands_own_arguments_become_options(message, expected):
    assert in_options(message, NAMES) == (expected or message)
