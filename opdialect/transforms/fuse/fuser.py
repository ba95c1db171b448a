"""Finds every place where a composite fits, and fuses the largest first."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from xdsl.ir import Operation, Region

from opdialect.diagnostics import Report
from opdialect.diagnostics.locations import location_of
from opdialect.operators.operations import program_operations
from opdialect.operators.operator import OperatorUse, Schema
from opdialect.transforms.fuse.calls import CallReader
from opdialect.transforms.fuse.effects import Writes
from opdialect.transforms.fuse.expansions import Expansions, values_among
from opdialect.transforms.fuse.matching import Attempt, Matcher, may_be
from opdialect.transforms.fuse.misses import Miss, described
from opdialect.transforms.fuse.outlines import outline_of
from opdialect.transforms.fuse.patterns import Pattern
from opdialect.transforms.fuse.proposals import proposals
from opdialect.transforms.fuse.replacing import Fusion, planned, replace
from opdialect.transforms.fuse.spellings import names_for
from opdialect.transforms.programs import Program


class Composite(NamedTuple):
    schema: Schema
    body: Region
    outline: Pattern

    def may_end_at(self, op: Operation) -> bool:
        return any(may_be(result.call, op) for _, result in self.outline.roots)


class Site(NamedTuple):
    """An operation that may compute the last result of a composite."""

    root: OperatorUse
    composite: Composite


def _composites(schemas: Sequence[Schema]) -> Iterator[Composite]:
    """A body may need copies to keep to its definition, and a program may have them or not."""
    for schema in schemas:
        # Without the copy into an argument that it updates, a body would fit code that writes none.
        own_body = schema.body if schema.definition.writes_arguments else schema.own_body
        for body in dict.fromkeys((schema.body, own_body)):
            assert body is not None
            yield Composite(schema, body, outline_of(schema, body))


class Fuser:
    def __init__(self, program: Program, schemas: Sequence[Schema]) -> None:
        self._program = program
        self._writes = Writes(program)
        reader = CallReader(program, self._writes)
        self._matcher = Matcher(reader)
        self._expansions = Expansions(program, reader)
        self._by_root: dict[str, list[Composite]] = defaultdict(list)
        for composite in _composites(schemas):
            for name in {result.call.operator.name for _, result in composite.outline.roots}:
                self._by_root[name].append(composite)

    def fuse(self) -> None:
        sites = (site for site in self._sites() if site.composite.may_end_at(site.root))
        found = [(site, fusion) for site in sites if (fusion := self._fusion_at(site))]
        found.sort(key=lambda pair: -pair[1].size)
        replaced: set[Operation] = set()
        for site, fusion in found:
            if site.root.parent is None:
                continue
            if not self._is_current(fusion, replaced) and not (fusion := self._fusion_at(site)):
                continue
            self._apply(fusion, site.root, replaced)

    def _is_current(self, fusion: Fusion, changed: set[Operation]) -> bool:
        """A call with several results may move them, so its place is worked out afresh."""
        return len(fusion.results) == 1 and changed.isdisjoint(fusion.inner)

    def _apply(self, fusion: Fusion, root: Operation, changed: set[Operation]) -> None:
        call = replace(fusion, root, self._writes)
        users = [use.operation for result in call.results for use in result.uses]
        for op in (*fusion.inner, *users):
            self._matcher.forget(op)
            changed.add(op)

    def explain(self, report: Report) -> None:
        """Reports the near misses that are left."""
        told: set[tuple[Operation, Schema]] = set()
        for site in self._sites():
            misses: list[Miss] = []
            schema = site.composite.schema
            if self._fusion_at(site, misses) or not misses or (site.root, schema) in told:
                continue
            told.add((site.root, schema))
            miss, name = misses[0], schema.definition.op_name
            report.remark(location_of(site.root), f"'{name}' is not fused here: {miss.reason}")
            if miss.culprit not in (None, site.root):
                report.note(location_of(miss.culprit), f"'{miss.culprit.name}' is here")

    def _sites(self) -> list[Site]:
        candidates: dict[type[Operation], list[Composite]] = {}
        sites: list[Site] = []
        for op in program_operations(self._program.module):
            if type(op) not in candidates:
                candidates[type(op)] = self._ending_with(op)
            for composite in candidates[type(op)]:
                sites.append(Site(cast(OperatorUse, op), composite))
        return sites

    def _ending_with(self, op: Operation) -> list[Composite]:
        if not isinstance(op, OperatorUse):
            return []
        found = [each for name in sorted(names_for(op.name)) for each in self._by_root[name]]
        distinct = {composite.body: composite for composite in found}
        return [each for each in distinct.values() if each.schema is not op.SCHEMA]

    def _fusion_at(self, site: Site, misses: list[Miss] | None = None) -> Fusion | None:
        """`misses` gets the reasons for failing, the most telling first."""
        outline = site.composite.outline
        for attempt in self._matcher.matches(outline, site.root, {}):
            if fusion := self._confirmed(site, attempt, misses):
                return fusion
        closest = self._matcher.closest
        if misses is not None and closest and closest.progress >= max(2, outline.size / 2):
            misses.append(described(closest))
        return None

    def _confirmed(self, site: Site, attempt: Attempt, misses: list[Miss] | None) -> Fusion | None:
        """Tries the arguments that a match of the outline suggests, until the body fits exactly."""
        schema, body, _ = site.composite
        unexplained: list[Miss] = []
        misses = unexplained if misses is None else misses
        try:
            suggested = proposals(schema, body, attempt)
        except Miss as miss:
            misses.append(miss)
            return None
        for arguments in suggested:
            try:
                expansion = self._expansions.of(schema, body, arguments)
            except Miss as miss:
                misses.append(miss)
                continue
            values = values_among(arguments)
            for match in self._matcher.matches(
                expansion.pattern, site.root, dict(enumerate(values))
            ):
                try:
                    return planned(schema, expansion, values, match, site.root, self._writes)
                except Miss as miss:
                    misses.insert(0, miss)
            if misses is not unexplained and self._matcher.closest:
                misses.append(described(self._matcher.closest))
        return None
