"""Answer statistics on a table that stays at home. docs/guard.md describes these names."""

from hideleaf.guard._answer import Answer, ExpectedError, Group, QueryResult
from hideleaf.guard._asking import ask, status
from hideleaf.guard._draft import PolicyResult, policy
from hideleaf.guard._perturb import PerturbResult, perturb
from hideleaf.guard._query import query
from hideleaf.guard._serve import ServeResult, serve
from hideleaf.guard._status import Allowance, Charge, ColumnSchema, StatusResult

__all__ = [
    "Allowance",
    "Answer",
    "Charge",
    "ColumnSchema",
    "ExpectedError",
    "Group",
    "PerturbResult",
    "PolicyResult",
    "QueryResult",
    "ServeResult",
    "StatusResult",
    "ask",
    "perturb",
    "policy",
    "query",
    "serve",
    "status",
]
