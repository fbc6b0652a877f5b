import jax  # noqa: F401  (once it is imported, a command leaves this process's settings alone)
import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def undrawn(monkeypatch):
    """Each picture holds only its name, since drawing is most of a small run's time."""

    def write_name(plot, path):
        path.write_text(path.name)
        return path

    for writers in ("nsc", "predictions", "results", "stability"):
        monkeypatch.setattr(f"bayesclust_jax.output.{writers}.write_picture", write_name)
