from html.parser import HTMLParser


class Page(HTMLParser):
    """What a browser would make of some HTML: its elements, its images and its text."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.images, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "img":
            self.images.append(dict(attrs))

    def handle_data(self, data):
        self.text += data
