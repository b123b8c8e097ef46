"""Answer statistics on a table that stays at home. docs/guard.md describes these names."""

from hideleaf.guard._answer import Answer, ExpectedError, Group, QueryResult
from hideleaf.guard._perturb import PerturbResult, perturb
from hideleaf.guard._query import query

__all__ = ["Answer", "ExpectedError", "Group", "PerturbResult", "QueryResult", "perturb", "query"]
