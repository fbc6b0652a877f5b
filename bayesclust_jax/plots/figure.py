"""A figure that belongs to its caller rather than to pyplot."""

from io import BytesIO

from matplotlib.figure import Figure


class StandaloneFigure(Figure):
    """Needs no display and no closing, and shows once, as the result of a notebook cell."""

    def _repr_png_(self) -> bytes:
        # Notebooks learn to show a plain Figure only once pyplot has made one.
        image = BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()
