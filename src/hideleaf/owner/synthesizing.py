"""Write a synthetic table from a clear one, under central differential privacy."""

from pathlib import Path

from hideleaf.analyst.distributions.synthesis import SynthesizeResult
from hideleaf.core.synthetic_file import synthetic_metadata
from hideleaf.core.tables import write_or_hold
from hideleaf.curator.synthesis import Synthesizer
from hideleaf.curator.terms import PrivacyTerms
from hideleaf.owner.curating import ClearTable, curating


def synthesize_table(
    clear: ClearTable, terms: PrivacyTerms, rows: int | None, path: Path | None, page: Path | None
) -> SynthesizeResult:
    notes: list[str] = []
    with curating(clear, terms, "synthesize", notes) as (table, domain):
        synthesizer = Synthesizer(table, domain, clear.names, notes)
    privacy, rows = table.accountant.guarantee, rows or round(domain.rows)
    schema = synthesizer.schema.with_metadata(synthetic_metadata(privacy))
    held = write_or_hold(path, schema, synthesizer.batches(rows))
    fitted = round(domain.rows * domain.rate)
    result = SynthesizeResult(
        rows, schema.names, fitted, path, held, privacy, synthesizer.empty, notes
    )
    if page:
        from hideleaf.owner.fidelity import write_report

        write_report(page, clear, synthesizer, result)
    return result
