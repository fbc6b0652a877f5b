import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file, and give its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
