"""What a plan must keep within, to be learned from."""

from hideleaf.core.plans import Plan, PublicPlan

MAX_VARIABLES = 200


def too_many_columns(plan: Plan | PublicPlan) -> str | None:
    """Say so if a plan randomizes more columns than a model can take."""
    if (count := len({*plan.showing("reports", "answers")} - {plan.label})) <= MAX_VARIABLES:
        return None
    return (
        f"a model takes at most {MAX_VARIABLES} randomized columns besides the label, and the plan "
        f"has {count:,}; name those that matter with `hideleaf plan --columns`, before protecting"
    )
