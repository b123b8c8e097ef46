"""The pages' scripts as they are served. Each is one file, so that a site can copy it or pin it.

A script's modules are joined in the order of their imports, and so share one scope. Only
`client.js` is always left to the browser to import.
"""

import re
from importlib import resources

PAGES = resources.files("hideleaf.service") / "pages"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(?!client\.js)(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


def whole_script(name: str) -> str:
    joined: set[str] = set()

    def with_its_imports(name: str) -> str:
        return _IMPORT.sub(imported, (PAGES / name).read_text("utf-8"))

    def imported(line: re.Match[str]) -> str:
        if line[1] in joined:
            return ""
        joined.add(line[1])
        return _EXPORT.sub("", with_its_imports(line[1])) + "\n"

    return with_its_imports(name)
