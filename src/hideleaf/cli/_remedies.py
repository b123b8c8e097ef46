"""Word a message's options as flags. The library writes them as keywords, as in `top=10`."""

import re

KEYWORD = re.compile(r"`([a-z][a-z0-9_]*)=([^`]*)`")
_IRREGULAR = {
    "`day_first=False`": "--month-first",
    "`k=`": "-k",
    "`token=`": "--token-file",
    "`with_label=False`": "--no-label",
}


def with_flags(message: str) -> str:
    return KEYWORD.sub(_flag, message)


def _flag(keyword: re.Match[str]) -> str:
    flag, value = "--" + keyword[1].replace("_", "-"), keyword[2].strip("'")
    return _IRREGULAR.get(keyword[0], flag if value in ("", "True") else f"{flag} {value}")
