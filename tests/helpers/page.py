"""Reads an HTML report."""

from html.parser import HTMLParser


class Page(HTMLParser):
    """The elements, and the text and table rows of the header and of each section."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self.rows, self._open = [], {}, {}, []
        self._section = "head"
        self.feed(html)
        assert not self._open

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag not in ("meta", "img"):
            self._open.append(tag)
        if tag in ("header", "section"):
            self._section = dict(attributes).get("id", tag)
        elif tag == "tr":
            self.rows.setdefault(self._section, []).append([])
        elif tag in ("td", "th"):
            self.rows[self._section][-1].append("")

    def handle_endtag(self, tag):
        assert self._open.pop() == tag

    def handle_data(self, data):
        self.text[self._section] = self.text.get(self._section, "") + data
        if {"td", "th"} & set(self._open):
            self.rows[self._section][-1][-1] += data
