"""Write and open the plan on which a collector is started."""

from hideleaf.core.locations import shown
from hideleaf.core.public_plan_file import PublishedPlan
from hideleaf.owner.keys import KeyLike
from hideleaf.owner.sealing import KeyedPlan
from hideleaf.owner.sources import open_plan, read_without_key
from hideleaf.spec.errors import PlanError
from hideleaf.spec.output import PathName, check_output, replacing


def write_public_plan(plan: PathName, key: KeyLike, output: PathName) -> PublishedPlan:
    """Seal the private half of a plan under the key, and write it with the public half."""
    path = check_output(output, [plan])
    published = _published(open_plan(plan, key))
    with replacing(path) as temporary:
        temporary.write_bytes(published.text().encode() + b"\n")
    return published


def open_without_key(path: PathName) -> PublishedPlan:
    """Open a plan in any kind of file. No key is looked for, even in the environment."""
    source, plan = shown(path), read_without_key(path)
    if isinstance(plan, PublishedPlan):
        if plan.sealed.owners:
            raise PlanError(f"{source} has several owners, and a collector takes one owner's plan")
        return plan
    if plan.hashed:
        raise PlanError(
            f"{source} hashes columns, and a collector must hold neither their names nor the key; "
            f"start it on what `hideleaf plan {source} --public --key KEY -o public.json` writes"
        )
    return _published(KeyedPlan(plan, None))


def _published(keyed: KeyedPlan) -> PublishedPlan:
    if keyed.plan.link:
        raise PlanError("a collector's reports carry no link; delete `[link]` from this plan")
    order = [name.strip() for name in keyed.plan.columns if name not in keyed.hashed]
    return PublishedPlan(keyed.sealed, keyed.plan.title, order)
