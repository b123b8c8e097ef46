"""Self-contained HTML pages, in which users' text is always escaped."""

from datetime import UTC, datetime

import jinja2

from hideleaf.spec.output import PathName, replacing
from hideleaf.spec.tokens import HASHED_FIELD
from hideleaf.spec.wording import percent


def write_page(output: PathName, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hideleaf.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["percent"] = percent
    environment.tests["hashed_name"] = HASHED_FIELD.fullmatch
    page = environment.get_template(template).render(values, now=datetime.now(UTC))
    with replacing(output) as temporary:
        temporary.write_text(page, encoding="utf-8")
