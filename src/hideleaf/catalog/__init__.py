"""Merge catalogues (docs/merging.md), and search them by their numbers (docs/searching.md)."""

from hideleaf.catalog._index import IndexResult, index
from hideleaf.catalog._merge import MergeResult, merge
from hideleaf.catalog._outcome import CategoryFlow, CategoryShare, ReviewItem
from hideleaf.catalog._reflectivity import ReflectivityEstimate, ReflectivityResult, reflectivity
from hideleaf.catalog._search import Index, NumberMatch, SearchHit, SearchResult, search

__all__ = [
    "CategoryFlow",
    "CategoryShare",
    "Index",
    "IndexResult",
    "MergeResult",
    "NumberMatch",
    "ReflectivityEstimate",
    "ReflectivityResult",
    "ReviewItem",
    "SearchHit",
    "SearchResult",
    "index",
    "merge",
    "reflectivity",
    "search",
]
