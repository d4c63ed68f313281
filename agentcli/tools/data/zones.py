"""Time zones by the names that people give them."""

import re
import unicodedata
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from agentcli.errors import ToolError

# People say EST in July too, so an abbreviation stands for its region and not for a fixed offset.
_OTHER_NAMES = {
    "America/New_York": "et,est,edt,eastern,nyc,boston,washington,washington dc,miami,atlanta,philadelphia",
    "America/Chicago": "ct,cst,cdt,central,dallas,houston,austin",
    "America/Denver": "mt,mst,mdt,mountain",
    "America/Los_Angeles": "pt,pst,pdt,pacific,la,san francisco,seattle,california,san diego",
    "Europe/London": "bst,uk,england,edinburgh,manchester",
    "Europe/Berlin": "cet,cest,germany,munich,frankfurt,hamburg",
    "Europe/Paris": "france",
    "Europe/Madrid": "spain,barcelona",
    "Europe/Rome": "italy,milan",
    "Europe/Zurich": "switzerland,geneva",
    "Europe/Athens": "eet,eest,greece",
    "Asia/Kolkata": "india,delhi,new delhi,mumbai,bangalore,bengaluru,chennai,hyderabad",
    "Asia/Shanghai": "china,beijing,shenzhen",
    "Asia/Tokyo": "jst,japan,osaka",
    "Asia/Seoul": "kst,korea,south korea",
    "Australia/Sydney": "aest,aedt",
    "Pacific/Auckland": "nzst,nzdt,new zealand,wellington",
}
_OFFSET = re.compile(r"(?:utc|gmt)? ?([-+])([01]?\d)(?::?([0-5]\d))?")
_LOCAL = ("", "local", "here", "my")


def zone_named(name: str) -> tzinfo | None:
    """None for this machine's own. Raises ToolError."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower().replace("_", " ")
    plain = re.sub(r" (?:standard |daylight )?time$", "", plain.strip())
    if plain in _LOCAL and name.isascii():
        return None
    if plain in ("utc", "gmt", "z"):
        return UTC
    if offset := _OFFSET.fullmatch(plain):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    if plain == "ist":
        raise ToolError("IST is used in India, Ireland and Israel. Name the city.")
    known = _zones()
    if key := known.get(plain) or known.get(plain.partition(",")[0]):
        return ZoneInfo(key)
    from rapidfuzz import fuzz, process

    near = process.extractOne(plain, list(known), scorer=fuzz.ratio, score_cutoff=75)
    hint = f"Did you mean {known[near[0]]}?" if near else "Name a large city in it, Europe/Paris or UTC+2."
    raise ToolError(f"unknown time zone {name[:40]!r}. {hint}")


@cache
def _zones() -> dict[str, str]:
    keys = sorted(available_timezones(), reverse=True)
    zones = {name.lower().replace("_", " "): key for key in keys for name in (key.rpartition("/")[2], key)}
    return zones | {name: key for key, names in _OTHER_NAMES.items() for name in names.split(",")}
