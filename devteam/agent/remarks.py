"""The form of a reviewer's reply."""

from pydantic import BaseModel


class Remark(BaseModel):
    path: str
    line: int | None = None
    severity: str = "major"
    quote: str
    problem: str


class Remarks(BaseModel):
    findings: list[Remark]
