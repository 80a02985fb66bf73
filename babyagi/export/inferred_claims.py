"""Finds the sentence that each citation rests on in a report that was stored without claims, as in format 1."""

import re
from collections.abc import Sequence
from functools import cache

from babyagi.reports import Claim, Evidence, Reference
from babyagi.retrieval.tokenizer import extract_terms, split_sentences

_MARKS = re.compile(r"(?<!\\)(?:\[\d{1,5}\])+(?P<warning> \[not (?:in source: |supported by source)[^\n\]]*\])?")


def infer_claims(body: str, references: Sequence[Reference]) -> list[Claim]:
    """Match the text before each citation to the sentence of its references that shares the most terms with it."""
    references_by_number = {reference.number: reference for reference in references}

    @cache
    def list_sentences(number: int) -> list[tuple[set[str], Evidence]]:
        reference = references_by_number[number]
        address = reference.address.partition("#page=")[0]
        return [
            (set(extract_terms(sentence)), Evidence(address, sentence, passage.text, passage.page, number))
            for passage in reference.passages
            for sentence in split_sentences(passage.text)
        ]

    claims, previous_end = [], 0
    for match in _MARKS.finditer(body):
        preceding_text = body[previous_end : match.start()].rpartition("\n")[2].rpartition("|")[2]
        text = (split_sentences(preceding_text) or [""])[-1]
        start, previous_end = match.start() - len(preceding_text) + preceding_text.rfind(text), match.end()
        terms, evidence = set(extract_terms(text)), []
        for number in map(int, re.findall(r"\[(\d+)\]", match[0])):
            if number in references_by_number and (sentences := list_sentences(number)):
                sentence_terms, best_evidence = max(sentences, key=lambda sentence: len(terms & sentence[0]))
                evidence += [best_evidence] if terms & sentence_terms else []
        if match["warning"]:
            claims.append(Claim(text, "unsupported", evidence, match["warning"][2:-1], start=start, end=match.end()))
        elif evidence:
            reason = "no verdict was stored, so the sentence was matched by wording"
            claims.append(Claim(text, "unverified", evidence, reason, start=start, end=match.end()))
    return claims
