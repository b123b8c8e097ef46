"""Train on a cluster: each round gives one file to each worker."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial

from hideleaf.analyst.learning.rounds import Round, RoundTask, Update
from hideleaf.core.protected import ProtectedRows
from hideleaf.core.release import Release
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sources import ScoringInput, Source
from hideleaf.spec.errors import HideleafError, NoRowsError
from hideleaf.workers.cluster import ClusterLike, workers_of


@contextlib.contextmanager
def rounds_on(
    cluster: ClusterLike, source: Source, key: KeyLike, rows: ProtectedRows
) -> Iterator[list[Round]]:
    if isinstance(rows, Release) and not source.release:
        raise HideleafError(
            "this plan randomizes or has a `min_count`; on a cluster, run `protect` first and "
            "train on its release"
        )
    opener, files = ScoringInput.of(source, rows.plan, rows.source, key, True), source.by_file()
    with workers_of(cluster, secret=source.release is None) as workers:
        assert workers

        def run(group: Sequence[Source], task: RoundTask) -> list[Update]:
            with contextlib.suppress(NoRowsError):
                return list(workers.map(lambda file: task(opener.rows(file)), group))
            return []

        starts = range(0, len(files), workers.count)
        yield [partial(run, files[start : start + workers.count]) for start in starts]
