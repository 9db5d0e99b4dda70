"""What analyses return. Each kind of result has a module here that types its JSON."""

from clinaudit.results.base import (
    FORMAT,
    KINDS,
    SEVERITIES,
    Finding,
    Json,
    Result,
    Severity,
    Stamp,
    estimates_table,
    plain,
)

__all__ = [
    "FORMAT",
    "KINDS",
    "SEVERITIES",
    "Finding",
    "Json",
    "Result",
    "Severity",
    "Stamp",
    "estimates_table",
    "plain",
]
