"""Write the TOML of a drafted plan or policy."""

import json
import re
import textwrap
from collections.abc import Mapping


def column_table(name: str, comment: str, settings: Mapping[str, object]) -> str:
    sentence = f"# {comment[0].upper()}{comment[1:]}."
    return f"[columns.{toml_key(name)}]\n{sentence}\n{toml_settings(settings)}"


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_settings(settings: Mapping[str, object]) -> str:
    return "".join(f"{name} = {toml_value(value)}\n" for name, value in settings.items())


def toml_value(value: object) -> str:
    if isinstance(value, list):
        items = [f"{toml_value(item)}," for item in value]
        if sum(map(len, items)) + len(items) < 88:
            return f"[{' '.join(items)[:-1]}]"
        # Spaces inside an item are hidden from the wrapper, which would break lines at them.
        lines = textwrap.wrap(
            " ".join(item.replace(" ", "\0") for item in items),
            96,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return "[\n" + "".join(f"    {line}\n" for line in lines).replace("\0", " ") + "]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
