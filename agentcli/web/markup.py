"""HTML as Markdown: the main content, or what a selector picks."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from agentcli.errors import ToolError

_UNSEEN = (
    "script, style, template, svg, canvas, iframe, [hidden]:not([hidden=until-found], [role=tabpanel]), "
    "[style*='display:none'], [style*='display: none'], a.headerlink, sup.reference, .mw-editsection"
)
# Tags and roles. The first are never content; the others, and the names, count where none is marked as such.
_CONTROLS = {"nav", "button", "select", "dialog", "navigation", "search", "banner", "contentinfo"}
_SURROUNDINGS = {"header", "footer", "aside", "complementary"}
_SURROUNDING_NAMES = re.compile(
    r"(?:^|\s)(?:(?:site|page|main|top|side|left|right|global)[-_]?)?"
    r"(?:nav|navbar|navigation|menu|sidebar|footer|masthead|breadcrumbs?|ads?|advert|share|social|related"
    r"|cookie[-_]?(?:banner|notice|consent))(?:\s|$)",
    re.IGNORECASE,
)
_MAIN = ("main, [role=main]", "article")
_FEEDS = "link[rel~=alternate][href]:is([type*=rss], [type*=atom])"
_TRACKS = ":is(video, audio) track[src]:is([kind=captions], [kind=subtitles], :not([kind]))"
_ASKS_FOR_SCRIPTS = re.compile(
    r"(?:enable|requires?|needs?|turn on) javascript|javascript is (?:disabled|required)", re.I
)
_HARDLY_ANY_TEXT, _LITTLE_TEXT = 120, 1000  # characters
_FURNITURE_SHARE = 0.6  # what holds more of the text is the content, whatever it is called


class Markup:
    def __init__(self, html: str, url: str) -> None:
        # As plainly HTML, or the parser warns on the terminal that it looks like XML or a URL.
        self._soup = soup = BeautifulSoup("<!doctype html>" + re.sub(r"^\s*<\?xml[^>]*>", "", html), "lxml")
        base = soup.select_one("base[href]")
        self._base = _absolute(url, str(base["href"])) or url if base else url
        self.title = " ".join(soup.title.get_text().split()) if soup.title else ""
        self.feeds = self._links(_FEEDS, "href")
        self.captions = self._links(_TRACKS, "src")
        refresh = soup.select_one("meta[http-equiv=refresh i][content]")
        onward = (
            re.match(r"""\s*[0-3]\s*[;,]\s*url\s*=\s*['"]?([^'"]+)""", str(refresh["content"]), re.I)
            if refresh
            else None
        )
        self.moved_to = (
            _absolute(self._base, onward[1])
            if onward and refresh and not refresh.find_parent("noscript")
            else ""
        )
        scripted = soup.select_one("script:not([type*=json])") is not None
        asks = any(_ASKS_FOR_SCRIPTS.search(tag.get_text()) for tag in soup.select("noscript"))
        _remove(
            soup, f"title, noscript, {_UNSEEN}"
        )  # not the head: with no <body> tag, lxml leaves content in it
        size = _size(self._marked_main() or soup)
        self.needs_scripts = scripted and size < (_LITTLE_TEXT if asks else _HARDLY_ANY_TEXT)

    def main(self, *, links: bool) -> str:
        """Uses the tree up. Furniture is taken out and the rest converted whole, so that code stays exact."""
        marked = self._marked_main()
        part = marked or self._soup
        whole = _size(part)
        for tag in part.find_all(lambda tag: _is_furniture(tag, in_content=bool(marked))):
            if _size(tag) < whole * _FURNITURE_SHARE:
                tag.extract()
        # On an index, the links are the content.
        is_index = 2 * sum(map(_size, part.find_all("a"))) > _size(part)
        return self._markdown(part, links or is_index)

    def select(self, selector: str) -> str:
        """Empty if nothing matches."""
        try:
            found = self._soup.select(selector)
        except (SelectorSyntaxError, NotImplementedError):
            raise ToolError(
                f"{selector[:80]!r} is not a CSS selector. Write it like main, #id or table.name."
            ) from None
        picked = set(map(id, found))
        outermost = [tag for tag in found if not any(id(parent) in picked for parent in tag.parents)]
        return "\n\n".join(filter(None, (self._markdown(tag, True) for tag in outermost)))

    def landmarks(self) -> list[str]:
        """Selectors that would match something sizeable."""
        named = self._soup.select("main, article, table, pre, nav, :is(div, section)[id]", limit=40)
        return list(dict.fromkeys(f"#{tag['id']}" if tag.get("id") else tag.name for tag in named))[:10]

    def _marked_main(self) -> Tag | None:
        for selector in _MAIN:
            found = self._soup.select(selector)
            if len(found) == 1 or (found and selector == _MAIN[0]):
                return found[0] if _size(found[0]) * 10 > _size(self._soup) else None
        return None

    def _markdown(self, part: Tag, links: bool) -> str:
        for anchor in [part] if part.name == "a" else part.select("a[href]"):
            target = str(anchor.get("href", ""))
            kept = links and not target.startswith(("#", "javascript:", "data:"))
            anchor.attrs = {"href": _absolute(self._base, target)} if kept else {}
        converter = MarkdownConverter(
            heading_style="atx",
            bullets="-",
            strip=["img", "video"],
            escape_underscores=False,
            escape_asterisks=False,
            table_infer_header=True,
        )
        try:
            return _tidy(converter.convert_soup(part))
        except RecursionError:  # tags that are never closed nest without end
            return _tidy(part.get_text("\n"))

    def _links(self, selector: str, attribute: str) -> list[str]:
        found = (_absolute(self._base, str(tag[attribute])) for tag in self._soup.select(selector))
        return list(dict.fromkeys(filter(None, found)))


def plain(html: str) -> str:
    """A fragment, such as a summary, as one line of text."""
    return " ".join(BeautifulSoup(f"<div>{html}</div>", "lxml").get_text().split())


def _is_furniture(tag: Tag, *, in_content: bool) -> bool:
    kinds = {tag.name, str(tag.get("role"))}
    if kinds & _CONTROLS:
        return not (tag.name == "button" and tag.has_attr("aria-expanded"))  # the question of a folded answer
    if in_content or tag.name in ("section", "h1", "h2", "h3", "h4", "span", "code"):
        return False
    names = " ".join([*tag.get_attribute_list("class"), *tag.get_attribute_list("id")])
    return bool(kinds & _SURROUNDINGS or _SURROUNDING_NAMES.search(names)) and not tag.find("h1")


def _absolute(base: str, link: str) -> str:
    with suppress(ValueError):
        return urljoin(base, link.strip())
    return ""


def _remove(part: Tag, selector: str) -> None:
    for tag in part.select(selector):
        if tag.name not in ("html", "body"):  # some are hidden until a script has run
            tag.extract()


def _size(part: Tag) -> int:
    return sum(map(len, part.stripped_strings))


def _tidy(text: str) -> str:
    lines = "\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip("\n")
