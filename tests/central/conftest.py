from types import SimpleNamespace

import pyarrow.csv
import pytest
from central_samples import seeded_noise, workers

import hideleaf


@pytest.fixture
def seeded():
    with seeded_noise(0):
        yield


@pytest.fixture(scope="session")
def staff(tmp_path_factory):
    """12,000 generated workers, 3,000 more, and a model and a synthetic table of the first."""
    folder = tmp_path_factory.mktemp("staff")
    (rows, _), (later, margins) = workers(12_000, 1), workers(3000, 2)
    files = SimpleNamespace(
        rows=rows,
        later=later,
        margins=margins,
        table=folder / "staff.csv",
        holdout=folder / "later.csv",
        model=folder / "model.safetensors",
        synthetic=folder / "synthetic.parquet",
        page=folder / "report.html",
    )
    pyarrow.csv.write_csv(rows, files.table)
    pyarrow.csv.write_csv(later, files.holdout)
    with seeded_noise(0):
        terms = {"label": "insured", "epsilon": 2}
        files.trained = hideleaf.train(files.table, output=files.model, **terms)
        files.made = hideleaf.synthesize(
            files.table, output=files.synthetic, html=files.page, **terms
        )
    return files
