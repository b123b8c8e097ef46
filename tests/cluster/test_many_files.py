import json
import shutil

import pyarrow.parquet as pq
import pytest

import hideleaf
from hideleaf import HideleafError, StoredFileError, TableError
from hideleaf.spec.headers import write_header


@pytest.fixture
def folder_release(shop, files, tmp_path):
    hideleaf.protect(files, plan=shop.plan, key=shop.key, output=f"{tmp_path}/release/")
    return tmp_path / "release"


@pytest.mark.parametrize("ending", ["", "/", "/*.csv", "/*", "/[0-3].csv", "/**/*.csv"])
def test_a_folder_or_pattern_is_its_files_in_order(shop, files, tmp_path, ending):
    output = tmp_path / "release.parquet"
    hideleaf.protect(f"{files}{ending}", plan=shop.plan, key=shop.key, output=output)
    assert pq.read_table(output).to_pydict() == pq.read_table(shop.release).to_pydict()


def test_a_name_that_looks_like_a_pattern_is_a_name_first(shop, tmp_path):
    table = shutil.copy(shop.table, tmp_path / "rows [1].csv")
    assert hideleaf.evaluate(shop.model, table, key=shop.key).rows == 4000


@pytest.mark.parametrize("ending", ["", "/*.tsv"])
def test_nothing_there_is_an_error(shop, tmp_path, ending):
    with pytest.raises(TableError, match="no file is there"):
        hideleaf.evaluate(shop.model, f"{tmp_path}{ending}")


@pytest.mark.parametrize("ending", ["", "/*.csv"])
def test_an_output_never_replaces_one_of_the_files(shop, files, ending):
    with pytest.raises(HideleafError, match="also an input"):
        hideleaf.predict(shop.model, f"{files}{ending}", key=shop.key, output=files / "1.csv")


def test_a_folder_release_serves_wherever_a_file_does(shop, folder_release, tmp_path):
    expected = hideleaf.evaluate(shop.model, shop.release)
    assert hideleaf.evaluate(shop.model, folder_release) == expected
    assert hideleaf.evaluate(shop.model, sorted(folder_release.iterdir())) == expected
    assert pq.read_table(folder_release).to_pydict() == pq.read_table(shop.release).to_pydict()
    later = tmp_path / "later.parquet"
    hideleaf.protect(shop.test_table, plan=folder_release, key=shop.key, output=later)
    assert hideleaf.evaluate(shop.model, later) == hideleaf.evaluate(shop.model, shop.test_release)
    assert hideleaf.audit(folder_release).rows == 4000


def test_a_folder_is_never_written_over(shop, files, folder_release):
    with pytest.raises(HideleafError, match="new or empty folder"):
        hideleaf.protect(files, plan=shop.plan, key=shop.key, output=f"{folder_release}/")
    assert hideleaf.evaluate(shop.model, folder_release).rows == 4000


def rewrite_manifest(folder, version=1, **parts):
    manifest = json.loads((folder / "_manifest.json").read_text())
    body = {"id": manifest["id"], "parts": manifest["parts"] | parts}
    (folder / "_manifest.json").write_text(write_header("manifest", version, body))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "_manifest.json").unlink(), "unfinished"),
        (lambda folder: (folder / "_manifest.json").write_text('{"kind": "mani'), "cut off"),
        (lambda folder: rewrite_manifest(folder, 2), "newer hideleaf"),
        (lambda folder: rewrite_manifest(folder, **{"part-000001.parquet": 9}), "lacks its part"),
        (lambda folder: shutil.copy(folder / "part-000000.parquet", folder / "2.parquet"), "not a"),
    ],
)
@pytest.mark.parametrize("ending", ["", "/*.parquet"])
def test_only_a_complete_folder_opens(shop, folder_release, spoil, message, ending):
    spoil(folder_release)
    with pytest.raises(StoredFileError, match=message):
        hideleaf.evaluate(shop.model, f"{folder_release}{ending}")


def test_a_password_in_a_url_is_refused_and_not_repeated(shop):
    with pytest.raises(HideleafError, match="no password") as caught:
        hideleaf.evaluate(shop.model, "s3://me:hun/ter2@shop/release")
    assert "ter2" not in str(caught.value)


@pytest.mark.slow
def test_an_object_store_holds_tables_and_releases(shop, files, bucket, scheduler):
    for file in files.iterdir():
        bucket.s3.upload_file(str(file), "shop", f"clear rows/{file.name}")
    expected = hideleaf.evaluate(shop.model, shop.release).log_loss
    for name, cluster in {"alone": None, "together": scheduler.address}.items():
        url = f"s3://shop/{name}"
        result = hideleaf.protect(
            "s3://shop/clear rows/*.csv",
            plan=shop.plan,
            key=shop.key,
            output=url,
            cluster=cluster,
            shuffle=bool(cluster),
        )
        assert (result.rows, result.output) == (4000, url)
        assert hideleaf.evaluate(shop.model, url, cluster=cluster).log_loss == pytest.approx(
            expected
        )
    stored = bucket.s3.list_objects(Bucket="shop", Prefix="together")["Contents"]
    assert [each["Key"][-4:] for each in stored if each["Size"]] == ["json", *["quet"] * 3]
    assert hideleaf.evaluate(shop.model, "s3://shop/clear rows", key=shop.key).rows == 4000
    for absent in ("s3://shop/absent", "s3://absent/release"):
        with pytest.raises(HideleafError, match=absent):
            hideleaf.evaluate(shop.model, absent)
