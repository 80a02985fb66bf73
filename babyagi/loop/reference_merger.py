"""Merges separately numbered lists of references into one."""

from collections.abc import Iterable
from dataclasses import replace

from babyagi.loop.cited_lines import renumber_derivation
from babyagi.reports import Reference


class ReferenceMerger:
    """Starts from `references`, which keep their numbers."""

    def __init__(self, references: Iterable[Reference] = ()) -> None:
        self.references = {reference.number: reference for reference in references}
        self._numbers_by_key = {_get_key(reference): number for number, reference in self.references.items()}
        self._max_number = max(self.references, default=0)

    def add_references(self, new_references: Iterable[Reference]) -> dict[int, int]:
        """Add `new_references`, and return the merged number of each, by its own number."""
        numbers: dict[int, int] = {}
        for reference in new_references:  # Operands precede their calculation.
            number = self._numbers_by_key.setdefault(_get_key(reference), self._max_number + 1)
            numbers[reference.number] = number
            if existing := self.references.get(number):
                passages = list(dict.fromkeys(existing.passages + reference.passages))
                self.references[number] = replace(existing, passages=passages)
            else:
                derivation = reference.derivation and renumber_derivation(reference.derivation, numbers)
                self.references[number] = replace(reference, number=number, derivation=derivation)
                self._max_number = number
        return numbers


def _get_key(reference: Reference) -> object:
    if reference.address or not reference.derivation:
        return reference.address or tuple(reference.passages)
    # The same arithmetic on figures of other documents is another calculation.
    addresses = (evidence.address for operand in reference.derivation.operands for evidence in operand.evidence)
    return reference.derivation.expression, frozenset(addresses)
